library_sources += files(
  'version.c',
)
