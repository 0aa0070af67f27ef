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

shared_schema_sources = files(
  'api/api.c',
  'api/native.c',
  'api/scanner.c',
  'api/transfer.c',
  'trace/collective.c',
) + [api_table]
schema_sources = files(
  'api/ordinals.c',
  'api/value.c',
  'api/value_format.c',
  'trace/blocks.c',
  'trace/calls.c',
  'trace/chunks.c',
  'trace/contents.c',
  'trace/copy.c',
  'trace/database.c',
  'trace/objects.c',
  'trace/payloads.c',
  'trace/ranks.c',
  'trace/snapshots.c',
  'trace/storage/file.c',
  'trace/storage/free_pages.c',
  'trace/storage/live_reader.c',
  'trace/storage/live_writer.c',
  'trace/storage/open.c',
  'trace/storage/page.c',
  'trace/storage/seal.c',
  'trace/storage/side_files.c',
  'trace/storage/spool.c',
  'trace/storage/store.c',
  'trace/storage/undo.c',
  'trace/storage/vfs.c',
  'trace/storage/wal.c',
  'trace/subset.c',
  'trace/sweep.c',
  'trace/timeline.c',
  'trace/trace.c',
  'trace/writer.c',
  'trace/writer_rows.c',
) + [trace_sql]
