if 'http-server' in examples
  server = examples['http-server']
  test_scripts += {
    'http-server': {'script': files('test_server.py'), 'depends': server},
    'http-server-clients': {'script': files('test_clients.py'), 'depends': server},
    'http-server-abuse': {'script': files('test_abuse.py'), 'depends': server},
  }
  if 'fetch' in examples
    test_scripts += {'fetch': {'script': files('test_fetch.py'), 'depends': [server, examples['fetch']]}}
  endif
endif
