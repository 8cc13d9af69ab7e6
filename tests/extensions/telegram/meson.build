check_programs += {'name': 'telegram_units', 'sources': files('units_test.c'), 'dependencies': [telegram]}

foreach name : ['shell', 'outage', 'approval', 'outside']
  node_programs += {'name': 'telegram_' + name, 'script': files(name + '.test.mjs')}
endforeach
