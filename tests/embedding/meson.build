foreach name : ['guest', 'hosted', 'runtime']
  test_programs += {'embedding-' + name: {'sources': files(name + '.c'), 'dependencies': libm_dep}}
endforeach

test_programs += {
  'embedding-cpus': {
    'sources': files('cpus.c'),
    'library': brood_static_dep,
    'dependencies': declare_dependency(link_args: '-Wl,--wrap=fopen64'),
  },
}

if have_cpp
  test_programs += {'embedding-exceptions': {'sources': files('exceptions.cpp')}}
endif

if 'libuv-host' in examples
  test_scripts += {
    'libuv-host': {'script': files('libuv_host.py'), 'depends': examples['libuv-host']},
  }
endif

test(
  'embedding-dlopen',
  executable(
    'dlopen-host',
    'dlopen_host.c',
    include_directories: public_include,
    dependencies: [dependency('dl'), threads_dep],
  ),
  args: [
    libbrood.get_shared_lib(),
    shared_module('plugin', 'dlopen_plugin.c', dependencies: brood_dep),
  ],
  suite: 'io_uring',
)
