test_scripts += {'tools': {'script': files('tools.py'), 'drivers': ['io_uring']}}
