foreach name : ['backup', 'check', 'cluster', 'serve']
  check_programs += {'name': 'server_' + name, 'sources': files(name + '_test.c', 'support.c')}
endforeach
