library_sources += files(
  'channel.c',
  'clock.c',
  'config.c',
  'deadlock.c',
  'driver.c',
  'explore.c',
  'faults.c',
  'network.c',
  'scheduler.c',
  'shorten.c',
  'sweep.c',
)
