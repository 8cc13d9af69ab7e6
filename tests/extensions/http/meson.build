wire = declare_dependency(sources: files('wire.c'))

foreach part : ['contract', 'protocol', 'session', 'streams']
  check_programs += {'name': 'http_' + part, 'sources': files(part + '_test.c'), 'dependencies': [wire]}
endforeach

test(
  'http_openapi',
  find_program('node'),
  args: files('openapi.test.mjs'),
  env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
  depends: programs,
  timeout: 600,
)
