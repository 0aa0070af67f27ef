project(
  'cutrace',
  'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

cc = meson.get_compiler('c')
fs = import('fs')

# The python3 on PATH is often an environment's, which lacks the system's packages.
python = import('python').find_installation(get_option('python'), modules: ['pycparser'], required: false)
if not python.found()
  python = import('python').find_installation('/usr/bin/python3', modules: ['pycparser'], required: false)
endif
if not python.found()
  error('No Python with pycparser was found. Run tools/setup, which installs it, or pass -Dpython=PROGRAM.')
endif

# The command finds its tracer by a relative path, so an installation can be moved.
private_libdir = get_option('libdir') / 'cutrace'
path_to_tracer = run_command(
  python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
  get_option('prefix') / private_libdir, get_option('prefix') / get_option('bindir'),
  check: true,
).stdout().strip()

shared = get_option('datadir')
manuals = get_option('mandir')
if get_option('wheel')
  # meson-python puts datadir at the root of the environment. base/paths.c knows this place of the tracer.
  private_libdir = get_option('datadir') / 'libexec/cutrace'
  shared = get_option('datadir') / 'share'
  manuals = shared / 'man'
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCUTRACE_VERSION="@0@"'.format(meson.project_version()),
  '-DPRIVATE_LIBRARY_FOLDER="@0@"'.format(path_to_tracer),
  '-include', meson.project_source_root() / 'base/compatibility.h',
  '-fvisibility=hidden',
  '-Wshadow',
  '-Wmissing-prototypes',
  language: 'c',
)

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Only the toolkit's headers and nvcc are needed: the driver, CUPTI and the runtime are opened at run time.
cuda_home = get_option('toolkit')
if cuda_home == ''
  nvcc = find_program('nvcc', required: false)
  cuda_home = nvcc.found() ? fs.parent(fs.parent(nvcc.full_path())) : '/usr/local/cuda'
  from_setup = meson.project_source_root() / 'build/toolkit'
  cuda_home = fs.is_dir(from_setup) ? from_setup : cuda_home
endif
cuda_flags = []
foreach folder : ['include', 'extras/CUPTI/include']
  if fs.is_dir(cuda_home / folder) and cuda_home / folder != '/usr/include'
    cuda_flags += ['-isystem', cuda_home / folder]
  endif
endforeach
foreach header : ['cuda.h', 'cupti.h', 'nvtx3/nvToolsExt.h']
  if not cc.has_header(header, args: cuda_flags)
    error(
      header + ' of the CUDA toolkit is not in ' + cuda_home +
      '. Run tools/setup, which installs it, or pass -Dtoolkit=FOLDER.',
    )
  endif
endforeach
if cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', args: cuda_flags).to_int() < 12040
  error('The CUDA toolkit in ' + cuda_home + ' is older than 12.4. Run tools/setup, which installs a newer one.')
endif
add_project_arguments(cuda_flags, language: 'c')

root = include_directories('.')
system = [dependency('threads'), cc.find_library('dl'), cc.find_library('m')]
xxhash = dependency('libxxhash').partial_dependency(includes: true, compile_args: true)
libraries = system + [
  dependency('sqlite3'),
  dependency('libcjson', include_type: 'system'),
  dependency('libzstd'),
  dependency('liblz4'), # for the fatbins of CUDA 12
  dependency('libdw', version: '>=0.186'), # for the lines of inlined GPU code
  dependency('libelf'),
  cc.find_library('stdc++'), # for its demangler
]

subdir('base')
subdir('schema')
subdir('tracer')
subdir('analysis')
subdir('replay')
subdir('tools')

# Without nvcc everything else is built, and `cutrace doctor` says what is missing.
named_nvcc = get_option('nvcc')
patch_compiler = find_program(named_nvcc != '' ? named_nvcc : cuda_home / 'bin/nvcc', required: named_nvcc != '')
gpu_code = []
foreach name, source : {
  'watch_patches': 'replay/worker/watch/patches',
  'footprint_patches': 'replay/worker/footprints/table',
  'scan_kernel': 'replay/worker/footprints/scan',
}
  gpu_code += custom_target(
    name + '.c',
    input: ['replay/worker/build_gpu_code.py', source + '.cu'],
    output: name + '.c',
    command: [python, '@INPUT0@', '@OUTPUT@', meson.project_source_root(), '@INPUT1@', patch_compiler.found() ? patch_compiler : []],
    depend_files: source + '.h',
  )
endforeach

# The driver evicts the tracer's code between calls, so its path must be short and in one piece.
whole_program = cc.get_id() == 'gcc' and get_option('b_sanitize') == 'none' ? ['-flto=auto', '-ffat-lto-objects'] : []

# What the injected library and the command share. It has no state, and calls no other library.
shared_code = static_library(
  'shared',
  shared_base_sources + shared_schema_sources + protocol_sources,
  c_args: whole_program,
  link_whole: wide_hash,
  include_directories: root,
  dependencies: xxhash,
  pic: true,
)

core = static_library(
  'core',
  base_sources + schema_sources + collector_sources + analysis_sources + replay_sources + tool_sources + gpu_code,
  link_with: shared_code,
  include_directories: root,
  dependencies: libraries,
)

# Nothing refers to an observer, so a program must take them all.
observers = static_library('observers', observer_sources, include_directories: root, dependencies: libraries)

tracer = shared_module(
  'cutrace-tracer',
  inject_sources,
  c_args: whole_program + cc.get_supported_arguments('-mprfchw', '-fno-plt'),
  link_args: whole_program,
  link_with: shared_code,
  include_directories: root,
  dependencies: system,
  install: true,
  install_dir: private_libdir,
)

covered = get_option('b_coverage')
cutrace = executable(
  'cutrace',
  ['tools/cutrace/main.c'] + (covered ? ['tests/coverage.c'] : []),
  link_args: covered ? ['-Wl,--wrap=_Exit'] : [],
  link_whole: observers,
  link_with: core,
  include_directories: root,
  dependencies: libraries,
  install: true,
)

custom_target(
  input: [cutrace, 'tools/install/cutrace.1.in'],
  output: 'cutrace.1',
  command: [python, files('tools/install/manual.py'), '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: manuals / 'man1',
)
install_data('tools/install/cutrace.bash', rename: 'cutrace', install_dir: shared / 'bash-completion/completions')
install_data('schema/json-1.schema.json', 'schema/trace.sql', install_dir: shared / 'cutrace')
install_data('README.md', 'LICENSE', 'NOTICE', install_dir: shared / 'doc/cutrace')
install_subdir('docs', install_dir: shared / 'doc/cutrace')

if get_option('tests')
  subdir('tests')
endif
