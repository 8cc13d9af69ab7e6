foreach name : ['three_nodes', 'failover']
  node_programs += {'name': 'nodes_' + name, 'script': files(name + '.test.mjs')}
endforeach
