test_programs += {'observe-dump': {'sources': files('dump.c', 'text.c')}}
test_programs += {'observe-stuck': {'sources': files('stuck.c', 'text.c')}}
test_programs += {'observe-reports': {'sources': files('reports.c')}}
test_programs += {'observe-delays': {'sources': files('delays.c')}}

observed_subject = executable(
  'subject',
  'subject.c',
  c_args: ['-fno-omit-frame-pointer', '-fno-optimize-sibling-calls'],
  dependencies: brood_dep,
)
foreach name : ['tracing', 'metrics', 'debuggers']
  test_scripts += {
    'observe-' + name: {
      'script': files(name + '.py'),
      'depends': observed_subject,
      'env': {'SUBJECT': observed_subject.full_path(), 'SANITIZERS': get_option('b_sanitize')},
    },
  }
endforeach
