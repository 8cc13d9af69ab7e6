program_sources += files(
  '../state_dir.c',
  'backup.c',
  'check.c',
  'child.c',
  'cluster.c',
  'generate.c',
  'notify.c',
  'options.c',
  'postgres_programs.c',
  'postmaster.c',
  'preview.c',
  'restore.c',
  'serve.c',
  'signals.c',
  'starter.c',
  'state.c',
)
command_symbols += ['serve_command', 'check_command', 'backup_command', 'restore_command', 'generate_command']
