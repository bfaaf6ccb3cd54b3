bench_deps = [brood_dep, jemalloc_dep]
benchmark_dep = dependency('benchmark', required: want_benchmarks, include_type: 'system')
if not benchmark_dep.found()
  subdir_done()
endif

# Google Benchmark programs of one file.
foreach name : [
  'embedding',
  'features',
  'files',
  'patterns',
  'scaling',
  'shapes',
  'workloads',
]
  executable(name, name + '.cpp', dependencies: [bench_deps, benchmark_dep])
endforeach

executable('server', 'servers/brood.c', 'servers/workload.c', dependencies: bench_deps)
