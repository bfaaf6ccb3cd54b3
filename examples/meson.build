example_deps = [brood_dep, jemalloc_dep]

# Examples of one file that need only libbrood.
foreach name : [
  'bounded',
  'echo-server',
  'proxy',
  'race',
  'shutdown',
]
  examples += {name: executable(name, name + '.c', dependencies: example_deps)}
endforeach

subdir('brood-sum')
subdir('http-server')
subdir('fetch')
