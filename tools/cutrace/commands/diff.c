#include <inttypes.h>
#include <string.h>

#include "analysis/diff/difference.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

enum { LIMIT = 8 };

struct comparison {
    struct run runs[2];
    struct alignment alignment;
    struct difference difference;
    struct call calls[2];
    VECTOR(char *) notes;
};

static char *note_parameters(struct comparison *comparison)
{
    const struct alignment *alignment = &comparison->alignment;
    struct call_pair first = alignment->first_parameters;
    struct difference difference =
        difference_describe(comparison->runs, alignment, first, ASPECT_PARAMETERS);
    struct text note = {0};
    text_add(&note,
             "kernel parameters differ in %" PRId64
             " call%s, perhaps only in padding. The first is "
             "call %" PRId64 " of A and %" PRId64 " of B",
             alignment->other_parameters, plural(alignment->other_parameters), first.calls[0],
             first.calls[1]);
    struct call call;
    const struct frame *location = trace_call(comparison->runs[1].trace, first.calls[1], &call)
                                       ? trace_location(comparison->runs[1].trace, &call)
                                       : NULL;
    if (location)
        text_add(&note, ", at %s:%d", path_base(location->path), location->line);
    text_add(&note, ": %s", text_string(&difference.message));
    difference_free(&difference);
    return note.data;
}

static const char *first_device(struct run run)
{
    EACH (device, trace_devices(run.trace)) {
        if (!run.process || device->process == run.process)
            return device->name;
    }
    return "no GPU";
}

static void gather_notes(struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    if (comparison->alignment.grouping == BY_STREAM)
        PUSH(&comparison->notes,
             duplicate("a framework schedules these runs through host callbacks, so only failures "
                       "and each stream's copies, memsets and launches were compared"));
    if (comparison->alignment.other_parameters)
        PUSH(&comparison->notes, note_parameters(comparison));
    if (comparison->alignment.other_code)
        PUSH(&comparison->notes, duplicate("the runs loaded different GPU code"));
    if (strcmp(first_device(runs[0]), first_device(runs[1])) != 0)
        PUSH(&comparison->notes, format_string("A ran on %s, and B on %s", first_device(runs[0]),
                                               first_device(runs[1])));
    char *ends[] = {plain_describe_end(runs[0].trace), plain_describe_end(runs[1].trace)};
    if (strcmp(ends[0], ends[1]) != 0)
        PUSH(&comparison->notes,
             format_string("the end of A is %s, and of B %s", ends[0], ends[1]));
    free(ends[0]);
    free(ends[1]);
}

static void print_side(struct run run, const struct call *call, char letter)
{
    struct trace *trace = run.trace;
    struct text text = {0};
    text_add(&text, "%c: %s", letter, trace_path(trace));
    if (run.process)
        text_add(&text, ", process %" PRId64, run.process);
    if (!call->id) {
        print_line(stdout, "%s has no call here", text.data);
        text_free(&text);
        return;
    }
    text_add(&text, ", call %" PRId64 ", ", call->id);
    plain_add_place(&text, trace, call);
    text_print_line(&text, stdout);
    const struct frame *location = trace_location(trace, call);
    if (location && *location->source)
        print_line(stdout, "     %s", location->source);
    text_clear(&text);
    plain_add_call(&text, trace, call, LIMIT);
    print_line(stdout, "     %s", text.data);
    text_free(&text);
}

static void print_text(const struct comparison *comparison)
{
    int64_t agreeing = comparison->alignment.agreeing;
    if (comparison->alignment.equal) {
        print_line(stdout, "The runs are equal in %" PRId64 " compared call%s.", agreeing,
                   plural(agreeing));
    } else {
        print_line(stdout, "first difference, after %" PRId64 " equal call%s: %s", agreeing,
                   plural(agreeing), text_string(&comparison->difference.message));
        for (int i = 0; i < 2; i++)
            print_side(comparison->runs[i], &comparison->calls[i], i ? 'B' : 'A');
    }
    EACH (note, &comparison->notes)
        print_line(stdout, "note: %s", *note);
}

static cJSON *describe_difference(const struct comparison *comparison)
{
    const struct difference *difference = &comparison->difference;
    cJSON *object = cJSON_CreateObject();
    value_add(object, "kind", value_from_text(aspect_name(difference->aspect)));
    value_add(object, "argument", value_from_text(difference->argument.data));
    value_add(object, "message", value_from_text(text_string(&difference->message)));
    for (int i = 0; i < 2; i++) {
        const struct call *call = &comparison->calls[i];
        value_add(object, i ? "b" : "a",
                  call->id ? json_full_call(comparison->runs[i].trace, call) : cJSON_CreateNull());
    }
    return object;
}

static void print_json(const struct comparison *comparison)
{
    bool equal = comparison->alignment.equal;
    cJSON *result = cJSON_CreateObject();
    value_add(result, "equal", cJSON_CreateBool(equal));
    value_add(result, "calls", value_from_signed(comparison->alignment.agreeing));
    value_add(result, "difference", equal ? cJSON_CreateNull() : describe_difference(comparison));
    cJSON *notes = cJSON_AddArrayToObject(result, "notes");
    EACH (note, &comparison->notes)
        cJSON_AddItemToArray(notes, value_from_text(*note));
    json_print(result);
}

// As in "-p 1 -p 2" or "-p 1,2". Returns how many there are.
static int parse_processes(const string_list *options, int64_t processes[2])
{
    int count = 0;
    EACH (option, options) {
        const char *at = *option;
        do {
            char *end;
            int64_t process = strtoll(at, &end, 10);
            if (process < 1 || !strchr(", ", *end) || count == 2)
                usage_error(&diff_command,
                            "--process needs one or two numbers, as in 1,2, not '%s'", *option);
            processes[count++] = process;
            at = end + strspn(end, ", ");
        } while (*at);
    }
    return count;
}

static void open_runs(struct run runs[2], char **paths, int count, const string_list *options)
{
    int64_t processes[2] = {0};
    int named = parse_processes(options, processes);
    if (count > 2 || (!count && !named))
        usage_error(&diff_command, "diff takes two traces, or two processes of one");
    for (int i = 0; i < 2; i++) {
        runs[i].trace = trace_open(count ? paths[i % count] : "trace.db");
        if (i < count || !i)
            command_warn_of_gaps(runs[i].trace);
        if (named)
            runs[i].process = command_pick_process(runs[i].trace, processes[i % named]);
    }
    const process_list *all = trace_processes(runs[0].trace);
    for (int i = 0; i < 2 && count == 1 && !named && all->count == 2; i++)
        runs[i].process = all->items[i].id;
    if (count < 2 && runs[0].process == runs[1].process)
        usage_error(&diff_command,
                    "diff takes two traces, or two processes of one, as in --process 1,2");
}

static int run(int argc, char **argv)
{
    bool json = false;
    string_list processes = {0};
    const struct option_spec specs[] = {
        {"process", 'p', OPTION_LIST, &processes, "N,M",
         "compare process N of A with process M of B, or of A too"},
        JSON_OPTION(&json),
    };
    int first = options_parse(&diff_command, specs, LENGTH(specs), argc, argv);
    struct comparison comparison = {0};
    open_runs(comparison.runs, argv + first, argc - first, &processes);
    free(processes.items);
    struct alignment *alignment = &comparison.alignment;
    *alignment = alignment_find(comparison.runs);
    if (!alignment->equal)
        comparison.difference =
            difference_describe(comparison.runs, alignment, alignment->first, ASPECT_CALL);
    for (int i = 0; i < 2; i++)
        trace_call(comparison.runs[i].trace, alignment->first.calls[i], &comparison.calls[i]);
    gather_notes(&comparison);
    (json ? print_json : print_text)(&comparison);

    EACH (note, &comparison.notes)
        free(*note);
    free(comparison.notes.items);
    difference_free(&comparison.difference);
    trace_close(comparison.runs[0].trace);
    trace_close(comparison.runs[1].trace);
    return alignment->equal ? STATUS_DONE : STATUS_DIFFERENT;
}

const struct command diff_command = {
    "diff",
    "A [B]",
    "Show where two runs first part",
    "cutrace diff good.db bad.db",
    run,
    .wraps_program = false,
};
