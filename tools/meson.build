foreach part : ['turnout', 'packaging']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
