test_deps = [brood_dep, cmocka_dep, jemalloc_dep]
