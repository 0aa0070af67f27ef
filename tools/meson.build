tool_sources = files(
  'cutrace/commands/bisect.c',
  'cutrace/commands/check.c',
  'cutrace/commands/checks.c',
  'cutrace/commands/common.c',
  'cutrace/commands/diff.c',
  'cutrace/commands/doctor.c',
  'cutrace/commands/dump.c',
  'cutrace/commands/explain.c',
  'cutrace/commands/export.c',
  'cutrace/commands/info.c',
  'cutrace/commands/options.c',
  'cutrace/commands/peek.c',
  'cutrace/commands/record.c',
  'cutrace/commands/reduce.c',
  'cutrace/commands/replay.c',
  'cutrace/commands/target.c',
  'cutrace/formats/c/actions.c',
  'cutrace/formats/c/data.c',
  'cutrace/formats/c/names.c',
  'cutrace/formats/c/program.c',
  'cutrace/formats/c/support.c',
  'cutrace/formats/c/values.c',
  'cutrace/formats/ending.c',
  'cutrace/formats/html.c',
  'cutrace/formats/json.c',
  'cutrace/formats/npy.c',
  'cutrace/formats/perfetto.c',
  'cutrace/formats/plain.c',
  'cutrace/formats/report.c',
  'cutrace/formats/report_buffer.c',
  'cutrace/formats/report_calls.c',
  'cutrace/formats/report_memory.c',
  'cutrace/formats/summary.c',
)

embedded = {
  'c_support': 'cutrace/formats/c/support.inc',
  'report_script': 'cutrace/formats/report.js',
  'report_style': 'cutrace/formats/report.css',
}
foreach name, file : embedded
  tool_sources += custom_target(input: file, output: name + '.c', command: [embed, name, '@INPUT@', '@OUTPUT@'])
endforeach
