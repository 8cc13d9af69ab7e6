workspace_library = static_library(
  'workspace',
  files('approval.c', 'options.c', 'path.c', 'workspace.c'),
  dependencies: engine,
)
workspace = declare_dependency(link_with: workspace_library, dependencies: engine)
