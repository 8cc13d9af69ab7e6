fuzz_sources = files('config.c', 'json.c', 'output.c', 'runbook.c', 'spool.c', 'targets.c', 'telegram.c')
fuzz_dependencies = extension_dependencies + dependency('libcmark')

check_programs += {'name': 'fuzz_corpus', 'sources': fuzz_sources + files('corpus_test.c'), 'dependencies': fuzz_dependencies}

# tools/fuzz sets up such a build.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', fuzz_sources, 'fuzzer.c', dependencies: fuzz_dependencies, link_args: '-fsanitize=fuzzer')
endif
