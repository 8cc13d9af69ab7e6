node_programs += {'name': 'doctor', 'script': files('doctor.test.mjs')}
