check_programs += {
  'name': 'local_shell_commands',
  'sources': files('commands_test.c', 'shell.c'),
  'dependencies': [command, dependency('libcmark')],
}
check_programs += {'name': 'local_shell_recovery', 'sources': files('recovery_test.c', 'shell.c'), 'dependencies': [command]}
