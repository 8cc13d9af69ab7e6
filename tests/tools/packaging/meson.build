check_programs += {
  'name': 'packaging',
  'sources': files('../../../tools/turnout/server/child.c', '../../../tools/turnout/server/signals.c', 'packaging_test.c'),
}
