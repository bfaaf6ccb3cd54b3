library_sources += files(
  'calls.c',
  'dial.c',
  'listen.c',
  'serve.c',
  'until_signal.c',
)
