worktree_script = custom_target(
  'worktree_script',
  input: 'worktree.sh',
  output: 'worktree_script.c',
  command: [embed, 'worktree_script', '@OUTPUT@', meson.current_source_dir(), '@INPUT@'],
)

hosted_workspace_library = static_library(
  'hosted_workspace',
  files('definition.c', 'extension.c', 'facts.c', 'file_work.c', 'rules.c', 'worktree.c', 'worktree_folders.c'),
  worktree_script,
  dependencies: workspace,
)
extension_dependencies += declare_dependency(link_with: hosted_workspace_library, dependencies: workspace)
extension_symbols += 'hosted_workspace_extension'
