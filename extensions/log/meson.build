log_library = static_library('log', files('log.c'), dependencies: engine)
extension_dependencies += declare_dependency(link_with: log_library, dependencies: engine)
extension_symbols += 'log_extension'
