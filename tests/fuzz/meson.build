# Each target is a test that replays its corpus. scripts/fuzz builds the libFuzzer programs.
fuzz_targets = {
  'address': files('address.c'),
  'checklist': files('checklist.c', '../../examples/brood-sum/checklist.c'),
}

foreach name, sources : fuzz_targets
  test_programs += {
    'corpus-' + name: {
      'sources': sources + files('replay.c'),
      'c_args': '-DCORPUS="@0@"'.format(meson.current_source_dir() / 'corpus' / name),
      'drivers': ['epoll'],
    },
  }
  if cc.get_id() == 'clang' and get_option('b_sanitize') != 'none'
    executable(
      'fuzz-' + name,
      sources,
      include_directories: internal_include,
      dependencies: brood_static_dep,
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endif
endforeach
