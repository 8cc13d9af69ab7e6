foreach part : ['approval']
  check_programs += {'name': 'hosted_' + part, 'sources': files(part + '_test.c', 'site.c')}
endforeach
