#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/commands/command.h"
#include "tools/formats/c_program.h"
#include "tools/formats/json.h"

enum { EXPORT_VERSION = 1 };

struct export
{
    struct trace *trace;
    FILE *stream;
    const char *output; // or NULL
    int64_t process;    // as named, or 0
    bool nested;
    bool keep_addresses;
};

static cJSON *describe_failure(const struct export *export)
{
    struct failures failures =
        failures_survey(export->trace, command_pick_process(export->trace, export->process));
    struct diagnosis diagnosis = diagnose_process(export->trace, &failures);
    cJSON *failure = json_call(export->trace, &diagnosis.call);
    if (diagnosis.kind)
        json_add_explanation(failure, export->trace, &diagnosis);
    diagnosis_free(&diagnosis);
    failures_free(&failures);
    return failure;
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
    int64_t process = export->process ? command_pick_process(export->trace, export->process) : 0;
    return trace_select(export->trace,
                        (struct call_filter){.process = process, .outermost = !nested});
}

// cJSON writes one call at a time, so that memory does not grow with the trace.
static void write_json(const struct export *export)
{
    FILE *stream = export->stream;
    fprintf(stream, "{\"version\":%d,\n\"summary\":", EXPORT_VERSION);
    json_write(stream, json_summary(export->trace));
    fputs(",\n\"failure\":", stream);
    json_write(stream, describe_failure(export));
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
        json_write(export->stream, json_full_call(export->trace, &call));
        fputc('\n', export->stream);
    }
    cursor_close(cursor);
}

static void write_c(const struct export *export)
{
    c_program_write(export->stream, export->trace,
                    command_pick_process(export->trace, export->process), export->output,
                    export->keep_addresses);
}

static const struct format {
    const char *name;
    void (*write)(const struct export *export);
} formats[] = {{"json", write_json}, {"jsonl", write_json_lines}, {"c", write_c}};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    usage_error(&export_command, "--format takes json, jsonl or c, not '%s'", name);
}

static FILE *open_output(const struct export *export)
{
    if (!export->output)
        return stdout;
    command_protect_trace(export->trace, export->output);
    int file = open(export->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (!stream)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", export->output,
            strerror(errno));
    return stream;
}

static int run(int argc, char **argv)
{
    struct export export = {0};
    const char *name = "json";
    const struct option_spec specs[] = {
        {"format", 'f', OPTION_TEXT, &name, "NAME",
         "json (the default), jsonl, or c for a standalone program"},
        {"output", 'o', OPTION_TEXT, &export.output, "FILE",
         "write there, and not to the standard output"},
        {"nested", 0, OPTION_FLAG, &export.nested, NULL, "in jsonl, give nested calls rows too"},
        {"keep-addresses", 0, OPTION_FLAG, &export.keep_addresses, NULL,
         "in c, map memory at its recorded addresses"},
        PROCESS_OPTION(&export.process),
    };
    int first = options_parse(&export_command, specs, LENGTH(specs), argc, argv);
    const struct format *format = find_format(name);
    export.output = export.output && strcmp(export.output, "-") != 0 ? export.output : NULL;
    export.trace = command_open_trace(&export_command, argc - first, argv + first);
    int64_t process = export.process || format->write == write_c
                          ? command_pick_process(export.trace, export.process)
                          : 0;
    if (format->write == write_c)
        command_require_replayable(export.trace, process, 0);
    export.stream = open_output(&export);
    format->write(&export);
    command_finish_output(export.stream, export.output ? export.output : "the output");
    trace_close(export.trace);
    return STATUS_DONE;
}

const struct command export_command = {
    "export",
    "[TRACE]",
    "Write a trace as JSON, or as a C program that fails the same way",
    "cutrace export --format jsonl | jq 'select(.code != 0)'",
    run,
    .wraps_program = false,
};
