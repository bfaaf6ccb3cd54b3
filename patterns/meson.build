library_sources += files(
  'batch.c',
  'batch_crew.c',
  'batch_item.c',
  'calls.c',
  'dial.c',
  'listen.c',
  'serve.c',
  'ticker.c',
  'until_signal.c',
)
