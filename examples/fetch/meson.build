curl_dep = dependency('libcurl', version: '>=7.87', required: want_examples)
if curl_dep.found()
  examples += {
    'fetch': executable(
      'fetch',
      files('download.c', 'list.c', 'main.c', 'names.c', 'options.c', 'transfer.c'),
      dependencies: [example_deps, curl_dep],
    ),
  }
endif
