test_scripts += {
  'sanitizers': {
    'script': files('checkers.py'),
    'depends': libbrood.get_shared_lib(),
    'env': {'CC': ' '.join(cc.cmd_array()), 'BROOD_SANITIZE': get_option('b_sanitize')},
  },
}
