check_programs += {'name': 'engine_base', 'sources': files('base_test.c')}
