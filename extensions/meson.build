foreach part : ['log', 'retention', 'metrics', 'http', 'web', 'chat', 'telegram', 'client', 'mcp']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
