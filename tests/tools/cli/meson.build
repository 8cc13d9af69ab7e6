foreach name : ['run', 'terminal', 'records']
  check_programs += {'name': 'cli_' + name, 'sources': files(name + '_test.c', 'job.c')}
endforeach

test(
  'cli_lost_reply',
  find_program('node'),
  args: files('lost_reply.test.mjs'),
  env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
  depends: programs,
  timeout: 600,
)
