example_deps = [brood_dep, jemalloc_dep]

# Examples of one file that need only libbrood.
foreach name : [
  'bounded',
  'echo-server',
  'explore',
  'proxy',
  'race',
  'shutdown',
]
  examples += {name: executable(name, name + '.c', dependencies: example_deps)}
endforeach

subdir('brood-sum')
subdir('http-server')
subdir('fetch')
libuv_dep = dependency('libuv', required: want_examples)
if libuv_dep.found()
  examples += {
    'libuv-host': executable('libuv-host', 'libuv-host.c', dependencies: [example_deps, libuv_dep]),
  }
endif
