test_programs += {'observe-dump': {'sources': files('dump.c', 'text.c')}}
test_programs += {'observe-stuck': {'sources': files('stuck.c', 'text.c')}}
