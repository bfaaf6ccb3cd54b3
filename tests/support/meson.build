support_library = static_library(
  'support',
  files('check.c', 'child.c', 'files.c', 'log.c', 'main.c', 'process.c', 'tasks.c', 'watchdog.c'),
  include_directories: public_include,
  dependencies: cmocka_dep,
)
support_dep = declare_dependency(
  link_with: support_library,
  include_directories: include_directories('.'),
  dependencies: [cmocka_dep, threads_dep],
)
