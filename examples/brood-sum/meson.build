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

checklist_source = files('checklist.c')
examples += {
  'brood-sum': executable(
    'brood-sum',
    checklist_source,
    'budget.c',
    'console.c',
    'digest.c',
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
    dependencies: [brood_static_dep, jemalloc_dep, libcrypto_dep, libxxhash_dep],
    install: true,
  ),
}
