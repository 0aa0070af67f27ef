shared_base_sources = files(
  'digest.c',
  'driver.c',
  'snapshot_part.c',
)
base_sources = files(
  'companion.c',
  'elements.c',
  'fatal.c',
  'map.c',
  'paths.c',
  'ranges.c',
  'shape.c',
  'text.c',
)

wide_hash = []
if host_machine.cpu_family() == 'x86_64'
  wide_hash = static_library(
    'wide_hash',
    'digest_avx2.c',
    c_args: '-mavx2',
    include_directories: root,
    dependencies: xxhash,
    pic: true,
  )
endif
