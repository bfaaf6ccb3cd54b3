# The explorer (explorer/explorer.h) needs GCC's instrumentation to itself, and uses no driver.
if cc.get_id() != 'gcc' or get_option('b_sanitize') != 'none' or get_option('b_lto') or meson.is_cross_build()
  subdir_done()
endif

fs = import('fs')
seam_args = ['-DBROOD_ATOMIC_SEAM="tests/interleave/explorer/seam.h"']
watched_args = seam_args + ['-fsanitize=thread', '-U__SANITIZE_THREAD__']

# Copies, so that tools which read compile_commands.json find one entry for each file of core/.
core_copies = []
foreach source : core_sources
  if fs.name(source) not in ['atomic.c', 'overflow.c', 'thread.c']
    core_copies += fs.copyfile(source)
  endif
endforeach

watched_core = static_library(
  'watched-core',
  core_copies,
  c_args: library_args + watched_args + [
    '--param=tsan-instrument-func-entry-exit=0',
    '-include', 'tests/interleave/explorer/system.h',
  ],
  include_directories: [public_include, internal_include],
)
explorer = static_library(
  'explorer',
  files(
    'explorer/atomics.c',
    'explorer/memory.c',
    'explorer/search.c',
    'explorer/system.c',
    'explorer/threads.c',
  ),
  c_args: seam_args + ['-fno-strict-aliasing'],
  include_directories: [public_include, internal_include, '../support'],
)
# What core/ calls in the rest of the library comes from the ordinary build.
explorer_dep = declare_dependency(
  link_whole: [watched_core, explorer],
  dependencies: brood_static_dep,
  include_directories: include_directories('explorer'),
)

foreach name : ['deque', 'group', 'litmus', 'queue', 'sync', 'worker']
  test_programs += {
    'interleave-' + name: {
      'sources': files(name + '.c'),
      'c_args': watched_args,
      'library': explorer_dep,
      'dependencies': name == 'queue' ? history_dep : [],
      'drivers': ['io_uring'],
    },
  }
endforeach
