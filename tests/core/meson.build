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
  'scope',
  'select',
  'sync',
  'token',
  'waiter',
  'worker',
]
  test_programs += {'core-' + name: {'sources': files(name + '.c'), 'dependencies': libm_dep}}
endforeach

test_scripts += {
  'core-must_use': {
    'script': files('must_use.py'),
    'drivers': ['io_uring'],
    'env': {'CC': ' '.join(cc.cmd_array())},
  },
}
