check_programs += {
  'name': 'packaging',
  'sources': files('../../../tools/turnout/server/child.c', 'packaging_test.c'),
}
