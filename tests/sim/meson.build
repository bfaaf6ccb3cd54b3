# A simulation is the same whichever driver the environment names, so these run once.
foreach name : [
  'clock',
  'deadlock',
  'explore',
  'faults',
  'helpers',
  'network',
  'outside',
  'schedule',
  'sweep',
]
  test_programs += {'sim-' + name: {'sources': files(name + '.c'), 'drivers': ['epoll']}}
endforeach
test_scripts += {'sim-examples': {'script': files('examples.py'), 'drivers': ['io_uring']}}
