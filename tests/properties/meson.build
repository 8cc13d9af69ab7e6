check_programs += {
  'name': 'decide_properties',
  'sources': files('decide_test.c', 'events.c', 'invariants.c', 'simulation.c'),
  'dependencies': [bakery] + extension_dependencies,
}
