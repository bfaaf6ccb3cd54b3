# What users build against: headers, pkg-config and CMake files, subproject names, man pages.
have_tls = is_variable('libbrood_tls')

install_subdir(
  meson.project_source_root() / 'include' / 'brood',
  install_dir: get_option('includedir'),
  exclude_files: have_tls ? [] : ['tls.h'],
)

meson.override_dependency('brood', brood_dep)
meson.override_dependency('brood', brood_static_dep, static: true)

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  libbrood,
  description: 'An io_uring task executor with structured concurrency',
  extra_cflags: task_code_args,
)
if have_tls
  meson.override_dependency('brood-tls', brood_tls_dep)
  pkgconfig.generate(libbrood_tls, description: 'TLS streams for Brood', requires: 'brood')
endif

# The CMake files find the rest by relative paths, so an installed tree can be moved.
cmake_dir = get_option('libdir') / 'cmake' / 'brood'
foreach name : ['brood-config.cmake', 'brood-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
      'TASK_CODE_ARGS': ';'.join(task_code_args),
      'HAVE_TLS': have_tls.to_int(),
    },
    install_dir: cmake_dir,
  )
endforeach

# gdb loads the second copy by itself, if the prefix is the same as its own.
gdb_script = meson.project_source_root() / 'observe' / 'brood-gdb.py'
install_data(gdb_script, install_dir: get_option('datadir') / 'brood', install_tag: 'devel')
library_dir = get_option('prefix') / get_option('libdir')
install_data(
  gdb_script,
  rename: 'libbrood.so.@0@-gdb.py'.format(meson.project_version()),
  install_dir: get_option('datadir') / 'gdb' / 'auto-load' + library_dir,
  install_tag: 'devel',
)

doxygen = find_program('doxygen', required: want_man)
doxygen2man = find_program('doxygen2man', required: want_man)
if doxygen.found() and doxygen2man.found()
  custom_target(
    'man',
    input: ['man_pages.py', 'Doxyfile'],
    output: 'man3',
    depfile: 'man3.d',
    command: [
      find_program('python3'),
      '@INPUT@',
      meson.project_source_root() / 'include' / 'brood',
      '@OUTPUT@',
      '@DEPFILE@',
      meson.project_version(),
    ],
    install: true,
    install_dir: get_option('mandir'),
    install_tag: 'man',
  )
endif
