test_programs += {'streams': {'sources': files('stream.c', 'pair.c')}}
if is_variable('brood_tls_dep')
  test_programs += {
    'tls': {
      'sources': files('tls.c', 'tls_handshake.c', 'tls_peers.c', 'certificates.c', 'pair.c'),
      'dependencies': [brood_tls_dep, openssl_dep],
    },
  }
endif
