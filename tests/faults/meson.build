# The calls that inject.c stands in front of.
wrap_arguments = []
foreach name : [
  'epoll_create1',
  'epoll_ctl',
  'eventfd',
  'io_uring_enter2',
  'io_uring_queue_init_params',
  'io_uring_register_buf_ring',
  'io_uring_register_iowq_max_workers',
  'io_uring_register_ring_fd',
  'madvise',
  'mmap64',
  'mprotect',
  'munmap',
  'pipe2',
  'pthread_create',
  'pthread_detach',
  'pthread_join',
  'socket',
  'socketpair',
]
  wrap_arguments += '-Wl,--wrap=' + name
endforeach
wrap_dep = declare_dependency(link_args: wrap_arguments, dependencies: liburing_dep)

foreach name : ['io', 'tasks']
  test_programs += {
    'faults-' + name: {
      'sources': files(name + '.c', 'inject.c', 'sweep.c'),
      'library': brood_static_dep,
      'dependencies': wrap_dep,
    },
  }
endforeach

test_programs += {'faults-known': {'sources': files('known.c'), 'dependencies': io_fixtures_dep}}

# Whatever the build's own setting, the file that moves tasks is optimised with this caller. Its
# object comes first, so the linker leaves the archive's out.
lto_arguments = ['-flto', '-O2']
lto_dep = declare_dependency(compile_args: lto_arguments, link_args: lto_arguments)
test_programs += {
  'faults-moves': {
    'sources': files('moves.c', '../../core/task.c'),
    'c_args': library_args,
    'library': brood_static_dep,
    'dependencies': lto_dep,
    'drivers': ['epoll'],
  },
}
