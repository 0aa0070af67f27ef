generator = files('api/generator/generate.py')
api_table = custom_target(
  'api_table.c',
  input: 'api/api.txt',
  output: 'api_table.c',
  command: [python, '-B', generator, '@INPUT@', '@OUTPUT@', cc.cmd_array(), cuda_flags],
  depend_files: files(
    'api/generator/calls.py',
    'api/generator/coverage_page.py',
    'api/generator/headers.py',
    'api/generator/layouts.py',
    'api/generator/notes.py',
    'api/generator/tables.py',
  ),
)

embed = [python, files('api/generator/embed.py')]
trace_sql = custom_target(
  'trace_sql.c',
  input: 'trace.sql',
  output: 'trace_sql.c',
  command: [embed, 'trace_sql', '@INPUT@', '@OUTPUT@'],
)

shared_schema_sources = files('api/api.c', 'api/native.c', 'api/transfer.c') + [api_table]
schema_sources = files(
  'api/value.c',
  'api/value_format.c',
  'trace/blocks.c',
  'trace/calls.c',
  'trace/contents.c',
  'trace/database.c',
  'trace/live.c',
  'trace/objects.c',
  'trace/page.c',
  'trace/payloads.c',
  'trace/side_files.c',
  'trace/snapshot.c',
  'trace/spool.c',
  'trace/store.c',
  'trace/subset.c',
  'trace/timeline.c',
  'trace/trace.c',
  'trace/undo.c',
  'trace/vfs.c',
  'trace/writer.c',
) + [trace_sql]
