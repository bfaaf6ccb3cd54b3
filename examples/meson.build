example_deps = [brood_dep, jemalloc_dep]

# Examples of one file that need only libbrood.
foreach name : [
  'echo-server',
  'proxy',
]
  examples += {name: executable(name, name + '.c', dependencies: example_deps)}
endforeach
