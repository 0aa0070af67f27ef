fake_driver = shared_library(
  'cuda',
  'fake/driver.c',
  'fake/stubs.c',
  soversion: '1',
  include_directories: root,
  dependencies: system,
)

executable('program', 'fake/program.c', link_with: fake_driver, dependencies: system)
