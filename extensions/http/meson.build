openapi_document = custom_target(
  'openapi',
  input: 'openapi.yaml',
  output: 'openapi_files.c',
  command: [embed, 'openapi_files', '@OUTPUT@', meson.current_source_dir(), '@INPUT@'],
)

http_dependencies = [engine, metrics, dependency('libevent_extra', version: '>= 2.1.12')]
http_library = static_library(
  'http',
  files(
    'connection.c',
    'events.c',
    'exchange.c',
    'http.c',
    'input.c',
    'listener.c',
    'openapi.c',
    'origin.c',
    'output.c',
    'pages.c',
    'problem.c',
    'routes.c',
    'session.c',
  ),
  openapi_document,
  dependencies: http_dependencies,
)
http = declare_dependency(link_with: http_library, dependencies: http_dependencies)
extension_dependencies += http
extension_symbols += 'http_extension'
