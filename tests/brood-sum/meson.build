if 'brood-sum' in examples
  test_scripts += {
    'brood-sum-check': {'script': files('check.py')},
    'brood-sum-failures': {'script': files('failures.py')},
    'brood-sum-sums': {'script': files('sums.py')},
  }
endif
