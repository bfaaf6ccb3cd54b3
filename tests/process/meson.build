test_programs += {'processes': {'sources': files('process.c')}}
