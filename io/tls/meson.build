# libbrood-tls uses only the public interface, so that libbrood need not link OpenSSL.
openssl_dep = dependency('openssl', version: '>=3.0', required: want_tls)
if openssl_dep.found()
  libbrood_tls = both_libraries(
    'brood-tls',
    files('handshake.c', 'session.c', 'settings.c', 'wire.c'),
    dependencies: [brood_dep, openssl_dep],
    kwargs: library_settings,
  )
  brood_tls_dep = declare_dependency(
    link_with: libbrood_tls.get_shared_lib(),
    dependencies: brood_dep,
  )
endif
