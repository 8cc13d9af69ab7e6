node_programs += {'name': 'story', 'script': files('story.test.mjs')}
