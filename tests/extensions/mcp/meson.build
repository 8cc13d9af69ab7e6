foreach name : ['protocol', 'tools', 'worktree']
  test(
    'mcp_' + name,
    find_program('node'),
    args: files(name + '.test.mjs'),
    env: {'TURNOUT_PROGRAM': meson.project_build_root() / 'turnout'},
    depends: programs,
    timeout: 600,
  )
endforeach
