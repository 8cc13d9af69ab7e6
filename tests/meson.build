test_arguments = [
  '-DTURNOUT_PROGRAM="@0@"'.format(meson.project_build_root() / 'turnout'),
  '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
]
support_dependencies = [engine, libpq, dependency('check'), dependency('libcurl')]
support = declare_dependency(
  link_whole: static_library(
    'support',
    files('support/postgres.c', 'support/server.c', 'support/suite.c'),
    c_args: test_arguments,
    dependencies: support_dependencies,
  ),
  compile_args: test_arguments,
  dependencies: support_dependencies,
)

# Each folder adds {'name', 'sources', 'dependencies' (optional)}, which becomes build/tests/NAME.
check_programs = []
# Or {'name', 'script'} for a test in Node.
node_programs = []

foreach part : [
  'engine',
  'processes/command',
  'processes/local_shell',
  'processes/workspace',
  'processes/hosted_workspace',
  'processes/runbook',
  'extensions/http',
  'extensions/web',
  'extensions/telegram',
  'extensions/mcp',
  'extensions/log',
  'extensions/metrics',
  'extensions/retention',
  'tools/cli',
  'tools/server',
  'tools/doctor',
  'tools/packaging',
  'story',
  'nodes',
  'crash',
  'properties',
  'fuzz',
  'bench',
]
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach

foreach program : check_programs
  test(
    program['name'],
    executable(program['name'], program['sources'], dependencies: [support] + program.get('dependencies', [])),
    depends: programs,
    env: {'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1'},
    timeout: 600,
  )
endforeach

foreach program : node_programs
  test(
    program['name'],
    find_program('node'),
    args: program['script'],
    env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
    depends: programs,
    timeout: 600,
  )
endforeach
