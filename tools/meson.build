tool_sources = files(
  'commands/bisect.c',
  'commands/common.c',
  'commands/diff.c',
  'commands/doctor.c',
  'commands/dump.c',
  'commands/explain.c',
  'commands/export.c',
  'commands/info.c',
  'commands/options.c',
  'commands/record.c',
  'commands/reduce.c',
  'commands/replay.c',
  'commands/target.c',
  'formats/c_data.c',
  'formats/c_helpers.c',
  'formats/c_names.c',
  'formats/c_program.c',
  'formats/c_values.c',
  'formats/html.c',
  'formats/json.c',
  'formats/perfetto.c',
  'formats/plain.c',
  'formats/report.c',
  'formats/report_buffer.c',
  'formats/report_calls.c',
  'formats/report_memory.c',
  'formats/summary.c',
)

foreach name, file : {'report_style': 'formats/report.css', 'report_script': 'formats/report.js'}
  tool_sources += custom_target(input: file, output: name + '.c', command: [embed, name, '@INPUT@', '@OUTPUT@'])
endforeach
