check_programs += {'name': 'workspace_configure', 'sources': files('configure_test.c'), 'dependencies': [workspace]}
