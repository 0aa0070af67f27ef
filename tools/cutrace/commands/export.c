#include <errno.h>
#include <string.h>
#include <strings.h>

#include "analysis/explain/hang.h"
#include "schema/trace/storage/side_files.h"
#include "tools/cutrace/commands/checks.h"
#include "tools/cutrace/commands/export_many.h"
#include "tools/cutrace/formats/c/program.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/output.h"
#include "tools/cutrace/formats/perfetto.h"
#include "tools/cutrace/formats/report.h"
#include "tools/cutrace/formats/summary.h"
#include "tools/cutrace/formats/threads.h"

struct export
{
    struct trace *trace;
    FILE *stream;
    const char *output; // or NULL
    int64_t process;    // or 0 for all
    struct failures failures;
    struct thread_states threads;
    struct diagnosis diagnosis;
    bool checks;
    struct checkup checkup;
    const struct diagnosis *subject; // the failure, or the finding that was asked for
    bool summary;
    bool nested;
    bool flat;
    bool keep_addresses;
};

// On one line, so that the summaries of many traces make a file of JSON Lines.
static void write_summary(const struct export *export)
{
    cJSON *object = summary_line(export->trace, export->process, &export->diagnosis);
    if (export->checks)
        value_add(object, "findings", json_findings(export->trace, &export->checkup.findings));
    json_write(export->stream, object);
    fputc('\n', export->stream);
}

static cJSON *describe_with_nested(struct trace *trace, const struct call *call)
{
    cJSON *object = json_full_call(trace, call);
    cJSON *list = cJSON_AddArrayToObject(object, "nested");
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested)
        cJSON_AddItemToArray(list, json_full_call(trace, inner));
    free(nested.items);
    return object;
}

static struct cursor *select_calls(const struct export *export, bool nested)
{
    return trace_select(export->trace,
                        (struct call_filter){.process = export->process, .outermost = !nested});
}

// cJSON writes one call at a time, so that memory does not grow with the trace.
static void write_json(const struct export *export)
{
    FILE *stream = export->stream;
    fprintf(stream, "{\"version\":%d,\n\"summary\":", EXPORT_VERSION);
    json_write(stream, summary_json(export->trace, export->process));
    fputs(",\n\"failure\":", stream);
    json_write(stream, summary_failure(export->trace, export->process, &export->diagnosis));
    if (export->checks) {
        fputs(",\n\"findings\":", stream);
        json_write(stream, json_findings(export->trace, &export->checkup.findings));
    }
    fputs(",\n\"calls\":[", stream);
    struct cursor *cursor = select_calls(export, false);
    const char *separator = "\n";
    for (struct call call; !ferror(stream) && cursor_next(cursor, &call); separator = ",\n") {
        fputs(separator, stream);
        json_write(stream, describe_with_nested(export->trace, &call));
        trace_trim(export->trace);
    }
    cursor_close(cursor);
    fputs("\n]}\n", stream);
}

static void write_json_lines(const struct export *export)
{
    struct cursor *cursor = select_calls(export, export->nested);
    for (struct call call; !ferror(export->stream) && cursor_next(cursor, &call);
         trace_trim(export->trace)) {
        json_write(export->stream, json_row(export->trace, &call, export->flat));
        fputc('\n', export->stream);
    }
    cursor_close(cursor);
}

static void write_perfetto(const struct export *export)
{
    struct timeline *timeline = perfetto_begin(export->stream);
    perfetto_add(timeline, export->trace, export->process, 0, &export->diagnosis,
                 &export->checkup.findings);
    perfetto_end(timeline);
}

static void write_html(const struct export *export)
{
    struct text checked = {0};
    if (export->checks)
        checks_describe(&checked, &export->checkup);
    report_write(&(struct report){.stream = export->stream,
                                  .trace = export->trace,
                                  .process = export->process,
                                  .failures = &export->failures,
                                  .threads = &export->threads,
                                  .diagnosis = export->subject,
                                  .findings = &export->checkup.findings,
                                  .checked = checked.data});
    text_free(&checked);
}

static void write_c(const struct export *export)
{
    c_program_write(export->stream, export->trace, export->process, export->subject, export->output,
                    export->keep_addresses);
}

static const struct format {
    const char *name;
    void (*write)(const struct export *export);
} formats[] = {
    {"json", write_json},
    {"jsonl", write_json_lines},
    {"perfetto", write_perfetto},
    {"html", write_html},
    {"c", write_c},
    {"sqlite", NULL},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    usage_error(&export_command,
                "--format takes json, jsonl, perfetto, html, c or sqlite, not '%s'", name);
}

static const char *format_by_ending(const char *output)
{
    static const struct {
        const char *ending, *format;
    } endings[] = {{".jsonl", "jsonl"},  {".ndjson", "jsonl"}, {".html", "html"},
                   {".htm", "html"},     {".c", "c"},          {".db", "sqlite"},
                   {".sqlite", "sqlite"}};
    const char *ending = output ? strrchr(path_base(output), '.') : NULL;
    for (size_t i = 0; ending && i < LENGTH(endings); i++) {
        if (strcasecmp(ending, endings[i].ending) == 0)
            return endings[i].format;
    }
    return "json";
}

static FILE *open_output(const struct export *export)
{
    return export->output ? command_create_output(export->trace, export->output) : stdout;
}

// Without a failure, the first finding takes its place. Returns false if --finding names none.
static bool add_findings(struct export *export, struct check_options *options, int64_t process)
{
    export->checkup = checks_run(options, export->trace, process);
    if (options->finding)
        export->subject = checks_pick(options, &export->checkup);
    else if (!export->diagnosis.kind && export->checkup.findings.count)
        export->subject = export->checkup.findings.items;
    return export->subject != NULL;
}

// SQLite writes this format, and needs a file for it. A trace that is there makes way only if the
// format was asked for by name.
static int copy_trace(const struct export *export, bool named, int count, char **operands)
{
    if (!export->output)
        usage_error(&export_command, "--format sqlite needs -o FILE");
    if (export->checks || export->process)
        usage_error(&export_command, "--format sqlite copies the whole trace, and runs no check");
    struct trace *trace = command_open_trace(&export_command, count, operands);
    command_check_trace_output(trace, export->output);
    if (!named)
        output_refuse_trace(export->output);
    char *error = trace_keep_old(export->output) ? trace_write_copy(trace, export->output)
                                                 : duplicate(strerror(errno));
    if (error)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", export->output,
            error);
    command_warn_of_gaps(trace);
    trace_close(trace);
    return STATUS_DONE;
}

static int write_many(const struct export *export, int count, char **paths)
{
    if (export->checks || export->process)
        usage_error(&export_command, "--check and --process take one trace");
    return export->summary ? export_summaries(paths, count, export->output)
                           : export_job_timeline(paths, count, export->output);
}

static int run(int argc, char **argv)
{
    struct export export = {0};
    struct check_options checks = {0};
    const char *named = NULL;
    const struct option_spec specs[] = {
        {"format", 'f', OPTION_TEXT, &named, "NAME",
         "json, jsonl, perfetto, html, c or sqlite; by default as FILE ends, or json"},
        {"output", 'o', OPTION_TEXT, &export.output, "FILE",
         "write there, and not to the standard output"},
        {"summary", 0, OPTION_FLAG, &export.summary, NULL,
         "in json or jsonl, leave out the calls; a line for each trace"},
        {"nested", 0, OPTION_FLAG, &export.nested, NULL, "in jsonl, give nested calls rows too"},
        {"flat", 0, OPTION_FLAG, &export.flat, NULL,
         "in jsonl, give args as text, so that no row holds an object"},
        {"keep-addresses", 0, OPTION_FLAG, &export.keep_addresses, NULL,
         "in c, map memory at its recorded addresses"},
        {"check", 0, OPTION_FLAG, &export.checks, NULL,
         "run the checks on the GPU, and add their findings"},
        FINDING_OPTION(&checks),
        CHECK_OPTIONS(&checks),
        PROCESS_OPTION(&export.process),
    };
    int first = options_parse(&export_command, specs, LENGTH(specs), argc, argv);
    const char *name = named ? named : format_by_ending(export.output);
    const struct format *format = find_format(name);
    if (export.summary && format->write != write_json && format->write != write_json_lines)
        usage_error(&export_command, "--summary goes with json or jsonl, not with %s", name);
    export.checks |= checks.finding || check_options_narrow(&checks);
    if (export.checks && format->write == write_json_lines && !export.summary)
        usage_error(&export_command, "jsonl has findings only with --summary");
    export.output = export.output && strcmp(export.output, "-") != 0 ? export.output : NULL;
    if (!format->write)
        return copy_trace(&export, named != NULL, argc - first, argv + first);
    if ((export.summary || format->write == write_perfetto) && argc - first > 1)
        return write_many(&export, argc - first, argv + first);
    export.trace = command_open_trace(&export_command, argc - first, argv + first);
    // Before the checks, which can take long.
    if (export.output) {
        command_protect_trace(export.trace, export.output);
        output_refuse_trace(export.output);
    }
    int64_t chosen = command_pick_process(export.trace, export.process);
    export.process = export.process || format->write == write_c ? chosen : 0;
    if (format->write == write_c)
        command_require_replayable(export.trace, chosen, 0);
    if (export.summary || format->write != write_json_lines) {
        export.failures = failures_survey(export.trace, chosen);
        // A C program cannot show a hang, so it takes the error before one.
        if (format->write != write_c)
            export.threads = threads_to_show(export.trace, export.process);
        export.diagnosis = diagnose_run(export.trace, &export.failures, &export.threads);
    }

    export.subject = &export.diagnosis;
    bool has_subject = !export.checks || add_findings(&export, &checks, chosen);
    if (has_subject) {
        export.stream = open_output(&export);
        (export.summary ? write_summary : format->write)(&export);
        command_finish_output(export.stream, export.output ? export.output : "the output");
    }
    checkup_free(&export.checkup);
    diagnosis_free(&export.diagnosis);
    free(export.threads.list.items);
    failures_free(&export.failures);
    trace_close(export.trace);
    return has_subject ? STATUS_DONE : STATUS_DIFFERENT;
}

const struct command export_command = {
    "export",
    "[TRACE...]",
    "Write a trace as JSON, a timeline, a report, or a C program",
    "cutrace export -o report.html",
    run,
    .wraps_program = false,
};
