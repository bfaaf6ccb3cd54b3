library_sources += files(
  'clock.c',
  'config.c',
  'deadlock.c',
  'driver.c',
  'scheduler.c',
)
