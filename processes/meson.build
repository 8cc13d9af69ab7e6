foreach part : ['command', 'local_shell', 'workspace', 'hosted_workspace', 'runbook']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
