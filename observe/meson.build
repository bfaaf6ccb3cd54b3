library_sources += files(
  'dump.c',
  'dump_json.c',
  'dump_text.c',
  'frame_rules.c',
  'peek.c',
  'printer.c',
  'sample.c',
  'snapshot.c',
  'symbols.c',
  'tree.c',
  'unwind.c',
)
