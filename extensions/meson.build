foreach part : ['retention', 'metrics', 'http', 'web', 'chat', 'telegram', 'mcp']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
