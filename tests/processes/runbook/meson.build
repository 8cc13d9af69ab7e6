check_programs += {'name': 'runbook_files', 'sources': files('files_test.c'), 'dependencies': [runbook]}
check_programs += {
  'name': 'runbook',
  'sources': files('site.c', 'approval_test.c', 'examples_test.c', 'restart_test.c', 'turns_test.c'),
}
