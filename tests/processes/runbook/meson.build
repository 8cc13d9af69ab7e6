check_programs += {'name': 'runbook_files', 'sources': files('files_test.c'), 'dependencies': [runbook]}
check_programs += {
  'name': 'runbook',
  'sources': files('site.c', 'approval_test.c', 'examples_test.c', 'restart_test.c', 'turns_test.c'),
}

foreach surface : ['console', 'nodes', 'telegram']
  test(
    'runbook_' + surface,
    find_program('node'),
    args: files(surface + '.test.mjs'),
    env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
    depends: programs,
    timeout: 600,
  )
endforeach
