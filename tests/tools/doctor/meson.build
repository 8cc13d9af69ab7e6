test(
  'doctor',
  find_program('node'),
  args: files('doctor.test.mjs'),
  env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
  depends: programs,
  timeout: 600,
)
