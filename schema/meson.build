generator = files('generator/generate.py')
api_table = custom_target(
  'api_table.c',
  input: 'api.txt',
  output: 'api_table.c',
  command: [python, '-B', generator, '@INPUT@', '@OUTPUT@', cc.cmd_array(), cuda_flags],
  depend_files: files(
    'generator/calls.py',
    'generator/coverage_page.py',
    'generator/headers.py',
    'generator/layouts.py',
    'generator/notes.py',
    'generator/tables.py',
  ),
)

embed = [python, files('generator/embed.py')]
trace_sql = custom_target(
  'trace_sql.c',
  input: 'trace.sql',
  output: 'trace_sql.c',
  command: [embed, 'trace_sql', '@INPUT@', '@OUTPUT@'],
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

shared_schema_sources = files('api.c', 'digest.c', 'native.c', 'transfer.c') + [api_table]
schema_sources = files(
  'checkpoints.c',
  'database.c',
  'model.c',
  'trace.c',
  'trace_calls.c',
  'trace_objects.c',
  'trace_payloads.c',
  'trace_subset.c',
  'trace_timeline.c',
  'value.c',
  'value_format.c',
  'writer.c',
) + [trace_sql]
