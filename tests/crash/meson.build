node_programs += {'name': 'crash_checker', 'script': files('checker.test.mjs')}
if get_option('crash_points')
  node_programs += {'name': 'crash', 'script': files('crash.test.mjs')}
endif
