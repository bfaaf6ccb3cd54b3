test_programs += {
  'soak-mixed': {'sources': files('servers.c', 'soak.c', 'work.c'), 'dependencies': model_dep},
}
