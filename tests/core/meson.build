foreach name : [
  'cancellation',
  'clock',
  'errors',
  'exhaustion',
  'failure',
  'fairness',
  'group',
  'handle',
  'misuse',
  'queue',
  'queue_stress',
  'queue_words',
  'scope',
  'select',
  'stack',
  'sync',
  'token',
  'waiter',
  'worker',
]
  test_programs += {'core-' + name: {'sources': files(name + '.c'), 'dependencies': libm_dep}}
endforeach

history_dep = declare_dependency(
  link_with: static_library('history', 'history.c', include_directories: [public_include, '../support']),
)
test_programs += {'core-queue_history': {'sources': files('queue_history.c'), 'dependencies': history_dep}}

# With -Db_lto=true the compiler sees the library and a task that changes threads as one program.
test_programs += {
  'core-worker-static': {
    'sources': files('worker.c'),
    'dependencies': libm_dep,
    'library': brood_static_dep,
    'drivers': ['io_uring'],
  },
}

test_scripts += {
  'core-must_use': {
    'script': files('must_use.py'),
    'drivers': ['io_uring'],
    'env': {'CC': ' '.join(cc.cmd_array())},
  },
}
