check_programs += {'name': 'log', 'sources': files('log_test.c'), 'dependencies': [wire]}
