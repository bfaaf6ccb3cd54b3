test_programs += {'observe-dump': {'sources': files('dump.c', 'text.c')}}
test_programs += {'observe-stuck': {'sources': files('stuck.c', 'text.c')}}
test_programs += {'observe-reports': {'sources': files('reports.c')}}
test_programs += {'observe-delays': {'sources': files('delays.c')}}

plugins = []
plugin_args = []
foreach name, task : {'first': 'first_task', 'second': 'task_of_the_second_plugin'}
  plugin = shared_module(name, 'plugin.c', c_args: '-DPLUGIN_TASK=' + task)
  plugins += plugin
  plugin_args += '-D@0@_PLUGIN="@1@"'.format(name.to_upper(), plugin.full_path())
endforeach
test_programs += {
  'observe-surroundings': {
    'sources': files('surroundings.c', 'text.c'),
    'c_args': plugin_args,
    'depends': plugins,
  },
}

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
