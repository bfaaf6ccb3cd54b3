libcrypto_dep = dependency('libcrypto', required: want_examples)
libxxhash_dep = dependency('libxxhash', version: '>=0.8.0', required: want_examples)
if not libcrypto_dep.found() or not libxxhash_dep.found()
  subdir_done()
endif

have_xxh_dispatch = cc.has_function(
  'XXH3_128bits_dispatch',
  prefix: '#include <xxh_x86dispatch.h>',
  dependencies: libxxhash_dep,
)

# Loading all of libcrypto for one function, and the C++ library for jemalloc, would take longer
# than the rest of a short run. So their archives are used where the system has them.
libcrypto_archive = cc.find_library('crypto', static: true, required: false)
if libcrypto_archive.found()
  libcrypto_dep = [libcrypto_dep.partial_dependency(compile_args: true), libcrypto_archive]
endif
allocator_dep = jemalloc_dep
if is_variable('jemalloc') and jemalloc.found()
  jemalloc_archive = cc.find_library('jemalloc_pic', static: true, required: false)
  if jemalloc_archive.found()
    allocator_dep = [jemalloc_archive, cc.find_library('m')]
  endif
endif

examples += {
  'brood-sum': executable(
    'brood-sum',
    'budget.c',
    'checklist.c',
    'console.c',
    'digest.c',
    'entries.c',
    'hasher.c',
    'lines.c',
    'listing.c',
    'main.c',
    'options.c',
    'path.c',
    'report.c',
    'run.c',
    'source.c',
    'text.c',
    'walk.c',
    c_args: '-DHAVE_XXH_DISPATCH=@0@'.format(have_xxh_dispatch.to_int()),
    dependencies: [brood_static_dep, allocator_dep, libcrypto_dep, libxxhash_dep],
    install: true,
  ),
}
