check_programs += {'name': 'retention', 'sources': files('retention_test.c'), 'dependencies': [wire]}
