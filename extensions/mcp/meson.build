# It runs in a program of its own, beside the agent, so it is not among the server's extensions.
mcp_dependencies = [api_client, dependency('threads')]
mcp = declare_dependency(
  link_with: static_library(
    'mcp',
    files('call.c', 'catalog.c', 'mcp.c', 'report.c', 'tools.c', 'wire.c', 'work.c'),
    dependencies: mcp_dependencies,
  ),
  dependencies: mcp_dependencies,
)
