program_sources += files(
  '../state_dir.c',
  'check.c',
  'child.c',
  'cluster.c',
  'notify.c',
  'options.c',
  'postgres_programs.c',
  'postmaster.c',
  'serve.c',
  'starter.c',
  'state.c',
)
command_symbols += ['serve_command', 'check_command']
