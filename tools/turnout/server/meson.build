program_sources += files('../state_dir.c', 'options.c', 'serve.c', 'starter.c', 'state.c')
command_symbols += ['serve_command']
