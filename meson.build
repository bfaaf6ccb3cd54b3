project(
  'brood',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['buildtype=debugoptimized', 'c_std=gnu11', 'cpp_std=c++17', 'warning_level=2'],
)

cc = meson.get_compiler('c')

# A subproject builds only the library.
top_level = not meson.is_subproject()
want_examples = get_option('examples').disable_auto_if(not top_level)
want_tests = get_option('tests').disable_auto_if(not top_level)
want_benchmarks = get_option('benchmarks').disable_auto_if(not top_level)
want_tls = get_option('tls').disable_auto_if(not top_level)
want_man = get_option('man').disable_auto_if(not top_level)

have_cpp = (want_tests.allowed() or want_benchmarks.allowed()) and add_languages(
  'cpp',
  native: false,
  required: want_benchmarks.enabled(),
)

# Code that runs on a task's stack needs this, or a large frame could jump the guard.
task_code_args = ['-fstack-clash-protection']

common_args = task_code_args + [
  '-D_GNU_SOURCE',
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wformat=2',
  '-Wimplicit-fallthrough',
  '-Wpointer-arith',
  '-Wshadow',
  '-Wundef',
  '-Wvla',
]
add_project_arguments(
  common_args,
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wwrite-strings',
  language: 'c',
)
if have_cpp
  add_project_arguments(common_args, language: 'cpp')
endif

# Binding at load time keeps the lazy binder, and its large frame, off task stacks.
add_project_link_arguments('-Wl,-z,now', language: have_cpp ? ['c', 'cpp'] : ['c'])

threads_dep = dependency('threads')
liburing_dep = dependency('liburing', version: '>=2.3', include_type: 'system')

public_include = include_directories('include')
internal_include = include_directories('.')

library_args = ['-DBROOD_VERSION="@0@"'.format(meson.project_version())]
library_args += cc.get_supported_arguments('-fno-semantic-interposition', '-fno-plt')
# Valgrind 3.19 gives up on any program whose libraries hold clang's DWARF 5.
library_args += cc.get_supported_arguments('-fdebug-default-version=4')
if host_machine.cpu_family() == 'x86_64'
  # Switching stacks breaks CET's shadow stack. One unmarked object turns it off for the process.
  library_args += '-fcf-protection=none'
endif

# What libbrood and libbrood-tls share. Threads and thread-locals may outlive a dlclose, so a
# library that was loaded stays loaded.
symbol_map = meson.current_source_dir() / 'packaging' / 'brood.map'
library_settings = {
  'version': meson.project_version(),
  'c_args': library_args,
  'link_args': ['-Wl,-z,nodelete', '-Wl,--version-script=' + symbol_map],
  'link_depends': symbol_map,
  'include_directories': [public_include, internal_include],
  'gnu_symbol_visibility': 'hidden',
  'install': true,
}

library_sources = []
subdir('core')
subdir('io')
subdir('observe')
subdir('sim')
subdir('patterns')

libbrood = both_libraries(
  'brood',
  library_sources,
  dependencies: [liburing_dep, threads_dep],
  kwargs: library_settings,
)
brood_dep = declare_dependency(
  link_with: libbrood.get_shared_lib(),
  include_directories: public_include,
  compile_args: task_code_args,
  dependencies: threads_dep,
)
brood_static_dep = declare_dependency(
  link_with: libbrood.get_static_lib(),
  include_directories: public_include,
  compile_args: task_code_args,
  dependencies: threads_dep,
)

subdir('io/tls')

# Every program links jemalloc, except under a sanitizer, which brings its own allocator.
jemalloc_dep = declare_dependency()
if get_option('b_sanitize') == 'none'
  jemalloc = dependency('jemalloc', required: get_option('jemalloc').disable_auto_if(not top_level))
  if jemalloc.found()
    # --as-needed would drop it from a program that never calls malloc itself.
    jemalloc_dep = declare_dependency(
      dependencies: jemalloc,
      link_args: ['-Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state'],
    )
  endif
endif

# Name to executable, for the tests and the benchmarks.
examples = {}
if want_examples.allowed()
  subdir('examples')
endif

cmocka_dep = dependency('cmocka', required: want_tests, include_type: 'system')
if cmocka_dep.found()
  subdir('tests')
endif

if want_benchmarks.allowed() and have_cpp
  subdir('bench')
endif

subdir('packaging')
