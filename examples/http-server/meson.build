http_parser_dep = cc.find_library('http_parser', has_headers: 'http_parser.h', required: want_examples)
xxhash_dep = dependency('libxxhash', required: want_examples)
if http_parser_dep.found() and xxhash_dep.found() and is_variable('brood_tls_dep')
  examples += {
    'http-server': executable(
      'http-server',
      files(
        'conditions.c',
        'connection.c',
        'file_cache.c',
        'files.c',
        'main.c',
        'media_type.c',
        'options.c',
        'path.c',
        'request.c',
        'response.c',
        'routes.c',
      ),
      dependencies: [example_deps, brood_tls_dep, http_parser_dep, xxhash_dep],
    ),
  }
endif
