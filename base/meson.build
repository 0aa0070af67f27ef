shared_base_sources = files(
  'driver.c',
)
base_sources = files(
  'fatal.c',
  'map.c',
  'paths.c',
  'ranges.c',
  'text.c',
)
