check_programs += {'name': 'telegram_units', 'sources': files('units_test.c'), 'dependencies': [telegram]}

foreach name : ['shell', 'outage', 'approval', 'outside']
  test(
    'telegram_' + name,
    find_program('node'),
    args: files(name + '.test.mjs'),
    env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
    depends: programs,
    timeout: 600,
  )
endforeach
