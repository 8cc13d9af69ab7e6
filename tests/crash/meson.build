if get_option('crash_points')
  test(
    'crash',
    find_program('node'),
    args: files('crash.test.mjs'),
    env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
    depends: programs,
    timeout: 600,
    priority: 1,
  )
endif
