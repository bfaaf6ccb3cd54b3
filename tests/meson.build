# Each directory adds its tests to these two tables, one line for each:
#
#   test_programs += {'core-queue': {'sources': files('queue.c')}}
#   test_scripts += {'race': {'script': files('race.py')}}
#
# A program is a file of cases (see support/support.h); a script tests the examples from outside
# (see support/e2e.py). Each runs once for every driver, in the suite of that name. Further keys:
#
#   'dependencies'  what a program needs beside the harness and the library
#   'library'       the library to link, in place of brood_dep
#   'c_args'        compiler arguments for a program
#   'depends'       targets to build before the test runs
#   'drivers'       the drivers to run on, in place of both
#   'env'           a dictionary of further environment variables
test_programs = {}
test_scripts = {}
libm_dep = cc.find_library('m')

subdir('support')
subdir('brood-sum')
subdir('examples')
subdir('http')
subdir('io')
subdir('net')
subdir('patterns')
subdir('process')
subdir('sim')
subdir('stream')
subdir('observe')
subdir('tools')
subdir('core')
subdir('embedding')
subdir('interleave')
subdir('model')
subdir('faults')
subdir('soak')
subdir('fuzz')
subdir('sanitizers')

test_runs = {}
foreach name, spec : test_programs
  program = executable(
    name,
    spec['sources'],
    c_args: spec.get('c_args', []),
    include_directories: internal_include,
    dependencies: [
      support_dep,
      spec.get('library', brood_dep),
      jemalloc_dep,
      spec.get('dependencies', []),
    ],
  )
  test_runs += {name: spec + {'program': program}}
endforeach

python = find_program('/usr/bin/python3', 'python3', required: want_tests)
if python.found() and want_examples.allowed()
  foreach name, spec : test_scripts
    test_runs += {name: spec + {'program': python}}
  endforeach
endif

foreach name, spec : test_runs
  foreach driver : spec.get('drivers', ['io_uring', 'epoll'])
    test(
      name,
      spec['program'],
      args: spec.get('script', []),
      depends: spec.get('depends', []),
      env: {
        'BROOD_DRIVER': driver,
        'BROOD_BUILD_DIR': meson.project_build_root(),
        'PYTHONPATH': meson.current_source_dir() / 'support',
        'PYTHONDONTWRITEBYTECODE': '1',
      } + spec.get('env', {}),
      suite: driver,
      timeout: 300,
    )
  endforeach
endforeach
