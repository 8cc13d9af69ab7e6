extension_dependencies += declare_dependency(
  link_with: static_library('local_shell', files('definition.c', 'directory.c', 'extension.c'), dependencies: command),
  dependencies: command,
)
extension_symbols += 'local_shell_extension'
