bench_deps = [brood_dep, jemalloc_dep]
benchmark_dep = dependency('benchmark', required: want_benchmarks, include_type: 'system')
