fake_driver = shared_library(
  'cuda',
  'fake/contexts.c',
  'fake/driver.c',
  'fake/kernels.c',
  'fake/streams.c',
  'fake/stubs.c',
  soversion: '1',
  include_directories: root,
  dependencies: system,
)

shared_library(get_option('b_sanitize') == 'thread' ? 'unwind' : 'unused-unwind', 'fake/unwind.c', soversion: '8')

shared_library('mount', 'fake/mount.c', override_options: ['b_sanitize=none'])

executable('program', 'fake/program.c', link_with: fake_driver, dependencies: system)

executable(
  'memory',
  'fake/memory.c',
  link_with: fake_driver,
  include_directories: root,
  dependencies: system,
  export_dynamic: true,
)

executable('job', 'fake/job.c', link_with: fake_driver, include_directories: root, dependencies: system)

executable('shapes', 'fake/shapes.c', link_with: fake_driver, include_directories: root, dependencies: system)

executable('pending', 'fake/pending.c', link_with: fake_driver, include_directories: root, dependencies: system)

executable('rules', 'fake/rules.c', link_with: fake_driver, include_directories: root, dependencies: system)

fake_nccl = shared_library('nccl', 'fake/nccl.c', link_with: fake_driver, include_directories: root, dependencies: system)
executable('rank', 'fake/rank.c', link_with: [fake_driver, fake_nccl], include_directories: root, dependencies: system)
executable('dashboards', 'fake/dashboards.c', link_with: [fake_driver, fake_nccl], include_directories: root, dependencies: system)

torch_allocator = shared_library('c10_cuda', 'fake/torch/allocator.c', link_with: fake_driver)
torch_tensors = shared_library('torch_cpu', 'fake/torch/tensors.c', link_with: torch_allocator)
executable('torch', 'fake/torch/program.c', link_with: [fake_driver, torch_allocator, torch_tensors])

subdir('fake/gpu')

# The observer that docs/contributing.md shows, in a program that runs a job with it.
executable(
  'observed',
  ['unit/observed.c', 'unit/skip_launches.c'],
  link_whole: observers,
  link_with: core,
  include_directories: root,
  dependencies: libraries,
)

capture = files('../tracer/inject/capture.c', '../tracer/inject/channel.c', '../tracer/inject/kernels.c', '../tracer/inject/peek.c')
executable(
  'units',
  ['unit/units.c', capture],
  link_with: core,
  include_directories: root,
  dependencies: [libraries, dependency('cmocka')],
)

executable(
  'captures',
  ['unit/captures.c', capture],
  link_with: core,
  link_args: '-Wl,--wrap=process_vm_readv',
  include_directories: root,
  dependencies: [libraries, dependency('cmocka')],
)

foreach name : ['arguments', 'records', 'trace']
  options = {'link_with': core, 'include_directories': root, 'dependencies': libraries}
  if get_option('fuzzers')
    flags = ['-fsanitize=fuzzer'] + (name == 'trace' ? ['-Wl,--wrap=_Exit'] : [])
    executable('fuzz-' + name, 'fuzz' / name + '.c', link_args: flags, kwargs: options)
  else
    # Compiled all the same, for the warnings and the linter.
    static_library('fuzz-' + name, 'fuzz' / name + '.c', kwargs: options)
  endif
endforeach

executable('lines', 'unit/lines.c', link_with: core, include_directories: root, dependencies: libraries)
