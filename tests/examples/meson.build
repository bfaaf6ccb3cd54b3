test_scripts += {'examples-basics': {'script': files('basics.py')}}
