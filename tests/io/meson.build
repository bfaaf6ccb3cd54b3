io_fixtures_dep = declare_dependency(
  link_with: static_library('io-fixtures', 'fixtures.c', include_directories: [public_include, '../support']),
)

foreach name : ['cancel', 'copying', 'descriptors', 'drivers', 'feeds', 'files', 'pipes', 'pool', 'replies', 'sockets']
  test_programs += {'io-' + name: {'sources': files(name + '.c'), 'dependencies': io_fixtures_dep}}
endforeach
test_programs += {
  'io-edges': {'sources': files('edges.c'), 'dependencies': io_fixtures_dep, 'drivers': ['epoll']},
}
