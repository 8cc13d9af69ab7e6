check_programs += {'name': 'metrics', 'sources': files('metrics_test.c'), 'dependencies': [wire]}
