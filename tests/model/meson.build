model_dep = declare_dependency(
  link_with: static_library(
    'model',
    files('frame.c', 'generate.c', 'run.c'),
    dependencies: [support_dep, brood_dep],
  ),
)
test_programs += {'model-random': {'sources': files('random.c'), 'dependencies': model_dep}}

model_trace = executable(
  'model-trace',
  'trace.c',
  dependencies: [model_dep, support_dep, brood_dep, jemalloc_dep],
)
test_scripts += {
  'model-trio': {'script': files('against_trio.py'), 'depends': model_trace, 'drivers': ['io_uring']},
}
