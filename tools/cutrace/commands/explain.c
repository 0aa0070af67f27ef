#include <inttypes.h>
#include <string.h>

#include "analysis/explain/hang.h"
#include "analysis/model/collectives.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/commands/screening.h"
#include "tools/cutrace/formats/ending.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/ranks.h"
#include "tools/cutrace/formats/threads.h"
#include "tools/cutrace/formats/traceback.h"

enum { HANDLED_SHOWN = 8, TRACES_WARNED_OF = 8 };

struct options {
    bool json, check, stacks;
    int64_t call, process;
};

struct finding {
    struct trace *trace;
    struct failures failures;
    struct diagnosis diagnosis; // with a call and no kind, of a launch that is only suspected
    char *ending;               // what to say in place of a diagnosis
    struct thread_states threads;
};

static struct finding examine_run(const char *path, int64_t process)
{
    struct trace *trace = trace_open(path);
    int64_t picked = command_pick_process(trace, process);
    struct finding finding = {.trace = trace,
                              .failures = failures_survey(trace, picked),
                              .threads = threads_to_show(trace, process ? picked : 0)};
    finding.diagnosis = diagnose_run(trace, &finding.failures, &finding.threads);
    finding.ending = ending_describe(trace, &finding.failures);
    return finding;
}

// A rank that failed is explained by that failure, whatever it then waited for.
static struct finding examine_rank(const struct rank *rank)
{
    struct trace *trace = trace_open(rank->path);
    struct finding finding = {.trace = trace,
                              .failures = failures_survey(trace, rank->process),
                              .threads = threads_to_show(trace, 0)};
    finding.diagnosis = diagnose_process(trace, &finding.failures);
    finding.ending = ending_describe(trace, &finding.failures);
    return finding;
}

static void examine_call_in_flight(struct finding *finding, const struct call *call)
{
    struct trace *trace = finding->trace;
    struct call outer = trace_outermost(trace, call);
    struct thread_states all = threads_to_show(trace, call->process);
    finding->threads.time = all.time;
    bool is_stuck = false;
    EACH (state, &all.list) {
        if (state->call.id != outer.id)
            continue;
        PUSH(&finding->threads.list, *state);
        is_stuck = thread_is_stuck(state);
    }
    free(all.list.items);
    if (!is_stuck && failure_is_cut_off(trace, call))
        finding->ending =
            format_string("Cannot tell: recording stopped inside call %" PRId64 ".", call->id);
    else if (hang_is_open_question(trace, &outer))
        finding->ending = format_string("Cannot tell: call %" PRId64
                                        " is in flight, and not known to have taken long.",
                                        call->id);
    else
        finding->diagnosis = diagnose_call(trace, call);
}

static struct finding examine_call(const char *path, int64_t id)
{
    struct finding finding = {.trace = trace_open(path)};
    struct call call = command_find_call(finding.trace, id);
    struct collective collective;
    if (collective_of(finding.trace, &call, &collective) && collective.state != COLLECTIVE_FINISHED)
        finding.ending = format_string(
            "Call %" PRId64 ", %s, is not known to have finished: its state is '%s'. Without "
            "--call, and given all ranks' traces, explain says where they parted.",
            id, call.api->name, collective_state_name(collective.state));
    else if (!call.returned)
        examine_call_in_flight(&finding, &call);
    else if (call.code)
        finding.diagnosis = diagnose_call(finding.trace, &call);
    else
        finding.diagnosis = diagnose_suspect(finding.trace, &call);
    if (finding.diagnosis.call.id && !finding.diagnosis.kind)
        finding.ending = duplicate(finding.diagnosis.message.data);
    return finding;
}

static void finding_free(struct finding *finding)
{
    diagnosis_free(&finding->diagnosis);
    failures_free(&finding->failures);
    free(finding->ending);
    free(finding->threads.list.items);
    trace_close(finding->trace);
}

// In the order of what they tell. A rank that was killed inside a call says less than one whose
// call failed.
enum fate { FATE_FAILED, FATE_IN_FLIGHT, FATE_UNKNOWN, FATE_BAD_END, FATE_CLEAN };

// What is kept of each of many traces.
struct outline {
    const char *path;
    int position;
    enum fate fate;
    double time; // of its failure: nanoseconds since 1970, by the clock of its machine
    bool is_rank;
    char *ending;
    cJSON *failure;
};

static enum fate fate_of(const struct finding *finding)
{
    const struct diagnosis *diagnosis = &finding->diagnosis;
    if (diagnosis->kind)
        return diagnosis->call.returned && !diagnosis->is_hang ? FATE_FAILED : FATE_IN_FLIGHT;
    return !ending_is_known(finding->trace)  ? FATE_UNKNOWN
           : ending_is_clean(finding->trace) ? FATE_CLEAN
                                             : FATE_BAD_END;
}

// Adds the trace's ranks to the job, unless that is NULL.
static struct outline outline_of(const struct finding *finding, struct job_ranks *job)
{
    struct trace *trace = finding->trace;
    const struct call *call = &finding->diagnosis.call;
    size_t ranks = job ? job->ranks.count : 0;
    if (job)
        job_add(job, trace);
    return (struct outline){.fate = fate_of(finding),
                            .time = (double)trace_number(trace, "started") + (double)call->start +
                                    (double)call->duration,
                            .is_rank = job && job->ranks.count > ranks,
                            .ending = duplicate(finding->ending ? finding->ending : ""),
                            .failure = finding->diagnosis.kind ? json_call(trace, call)
                                                               : cJSON_CreateNull()};
}

static void read_whole(const char *path)
{
    struct job_ranks job = {0};
    struct finding finding = examine_run(path, 0);
    struct outline outline = outline_of(&finding, &job);
    free(outline.ending);
    cJSON_Delete(outline.failure);
    job_free(&job);
    finding_free(&finding);
}

// Failures come first, in order of time.
static int compare_outlines(const void *left, const void *right)
{
    const struct outline *a = left;
    const struct outline *b = right;
    if (a->fate != b->fate)
        return (int)a->fate - (int)b->fate;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : a->position - b->position;
}

typedef VECTOR(struct outline) outline_list;

// One trace is open at a time, as a job may have more than a process can open.
static outline_list read_all(char *const *paths, int count, struct job_ranks *job)
{
    outline_list outlines = {0};
    struct screening screening = {.paths = paths, .count = count, .read = read_whole};
    int with_gaps = 0;
    for (int i = 0; i < count; i++) {
        if (!screening_passes(&screening))
            continue;
        struct finding finding = examine_run(paths[i], 0);
        struct outline outline = outline_of(&finding, job);
        outline.path = paths[i];
        outline.position = i;
        PUSH(&outlines, outline);
        string_list warnings = trace_warnings(finding.trace);
        if ((warnings.count || !trace_is_over(finding.trace)) && ++with_gaps <= TRACES_WARNED_OF)
            command_warn_of_gaps(finding.trace);
        free(warnings.items);
        finding_free(&finding);
    }
    if (with_gaps > TRACES_WARNED_OF)
        warn("%d more traces are incomplete or have warnings; 'cutrace info' shows those of each",
             with_gaps - TRACES_WARNED_OF);
    if (!outlines.items)
        die(STATUS_BAD_INPUT, "none of the %d traces can be read", count);
    qsort(outlines.items, outlines.count, sizeof *outlines.items, compare_outlines);
    return outlines;
}

static void print_text(const struct finding *finding, const struct options *options)
{
    struct trace *trace = finding->trace;
    const struct diagnosis *diagnosis = &finding->diagnosis;
    int64_t id = options->call;
    if (diagnosis->call.id)
        plain_print_diagnosis(stdout, trace, diagnosis, diagnosis->kind ? "error" : "suspect");
    else if (finding->ending)
        print_line(stdout, "%s", finding->ending);
    else
        print_line(stdout, "Call %" PRId64 " succeeded.", id);
    // The picture of a hang has each thread's traceback.
    if (diagnosis->call.id &&
        (options->stacks || !diagnosis->is_hang || !finding->threads.list.count))
        traceback_print(stdout, trace, diagnosis, options->stacks);
    if (!diagnosis->kind && !id && trace_last_call(trace) && !finding->threads.list.count)
        inform("'cutrace check' looks for mistakes that raise no error");
    EACH (call, &finding->failures.unhandled) {
        bool repeats = false;
        for (const struct call *earlier = finding->failures.unhandled.items; earlier < call;
             earlier++)
            repeats |= earlier->stack == call->stack && earlier->code == call->code;
        if (call->returned && !repeats && !diagnosis_mentions(&finding->diagnosis, call->id))
            print_line(stdout, "also: %s returned %s; see 'cutrace explain --call %" PRId64 "'",
                       call->api->name, api_result_name(call->api->domain, call->code), call->id);
    }
    for (size_t i = 0; i < finding->failures.handled.count && i < HANDLED_SHOWN; i++) {
        struct diagnosis handled = diagnose_call(trace, &finding->failures.handled.items[i]);
        putchar('\n');
        plain_print_diagnosis(stdout, trace, &handled, "handled");
        diagnosis_free(&handled);
    }
    if (finding->failures.handled_count > HANDLED_SHOWN)
        print_line(stdout, "%" PRId64 " more were handled; 'cutrace dump --failed' lists them.",
                   finding->failures.handled_count - HANDLED_SHOWN);
}

// Prints the threads of the chosen trace, and of the others that the report on ranks quotes. With a
// list, it adds them to that instead.
static void show_threads(const struct finding *finding, const struct ranks_report *ranks,
                         bool are_several, bool whole, cJSON *list)
{
    const char *chosen = trace_path(finding->trace);
    if (list)
        threads_add_json(list, finding->trace, &finding->threads, whole);
    else
        threads_print(stdout, finding->trace, &finding->threads, are_several ? chosen : NULL,
                      whole);
    EACH (rank, &ranks->examples) {
        if (strcmp((*rank)->path, chosen) == 0)
            continue;
        struct trace *trace = trace_open((*rank)->path);
        struct thread_states threads = threads_to_show(trace, (*rank)->process);
        if (list)
            threads_add_json(list, trace, &threads, whole);
        else
            threads_print(stdout, trace, &threads, (*rank)->path, whole);
        free(threads.list.items);
        trace_close(trace);
    }
}

// Where ranks parted, the call that stands for the error has the report for its explanation.
static struct diagnosis quote_of(const struct finding *finding, const struct ranks_report *ranks)
{
    struct diagnosis quote = {0};
    if (ranks->kind && !trace_call(finding->trace, ranks->quoted_call, &quote.call))
        quote.call = (struct call){0};
    return quote;
}

static void add_stacks(cJSON *result, struct trace *trace, const struct diagnosis *diagnosis)
{
    traceback_add_json_stack(result, trace, &diagnosis->call);
    for (size_t i = 0; i < diagnosis->related_count; i++)
        traceback_add_json_stack(cJSON_GetArrayItem(value_at(result, "related"), (int)i), trace,
                                 &diagnosis->related[i].call);
}

static void print_json(const struct finding *finding, const outline_list *outlines,
                       const struct ranks_report *ranks, bool stacks)
{
    struct trace *trace = finding->trace;
    struct diagnosis quote = quote_of(finding, ranks);
    const struct diagnosis *diagnosis = ranks->kind ? &quote : &finding->diagnosis;
    cJSON *result = json_diagnosis(trace, diagnosis);
    if (!diagnosis->kind && finding->ending) {
        value_replace(result, "failure", cJSON_CreateNull());
        value_replace(result, "message", value_from_text(finding->ending));
    }
    if (stacks)
        add_stacks(result, trace, diagnosis);
    show_threads(finding, ranks, false, stacks, cJSON_AddArrayToObject(result, "threads"));
    json_add_ending(result, trace);
    cJSON *list = cJSON_AddArrayToObject(result, "handled");
    EACH (call, &finding->failures.handled) {
        struct diagnosis handled = diagnose_call(trace, call);
        cJSON *entry = json_call(trace, call);
        json_add_explanation(entry, trace, &handled);
        cJSON_AddItemToArray(list, entry);
        diagnosis_free(&handled);
    }
    value_add(result, "trace", value_from_text(trace_path(trace)));
    list = cJSON_AddArrayToObject(result, "traces");
    EACH (outline, outlines) {
        cJSON *entry = value_append_object(list);
        value_add(entry, "trace", value_from_text(outline->path));
        value_add(entry, "failure", cJSON_Duplicate(outline->failure, true));
    }
    ranks_report_add_json(ranks, result);
    json_print(result);
}

// Of ranks, their collectives tell more, unless a call failed.
static void print_order(const outline_list *outlines, const struct finding *chosen,
                        const struct ranks_report *ranks)
{
    bool has_printed = false;
    EACH (outline, outlines) {
        const char *path = outline->path;
        const char *api = value_text_at(outline->failure, "api");
        bool is_chosen = strcmp(path, trace_path(chosen->trace)) == 0;
        bool is_told = outline->fate != FATE_FAILED || (is_chosen && !ranks->kind);
        if (ranks->json && outline->is_rank && is_told)
            continue;
        has_printed = true;
        if (outline->fate == FATE_CLEAN)
            print_line(stdout, "%s has no failure", path);
        else if (outline->fate > FATE_IN_FLIGHT)
            print_line(stdout, "%s: %s", path, outline->ending);
        else if (ranks->kind || ranks->failed)
            print_line(stdout, "%s failed too, in %s", path, api);
        else if (outline == outlines->items)
            print_line(stdout, "%s failed first, on %s", path, trace_text(chosen->trace, "host"));
        else if (outline->fate == FATE_IN_FLIGHT)
            print_line(stdout, "%s stopped at %s", path, api);
        else
            print_line(stdout, "%s failed %.3f s later, in %s", path,
                       (outline->time - outlines->items->time) / 1e9, api);
    }
    if (has_printed)
        putchar('\n');
}

static int report(const struct finding *finding, const outline_list *outlines,
                  const struct ranks_report *ranks, const struct options *options, int named)
{
    if (options->json) {
        print_json(finding, outlines, ranks, options->stacks);
    } else {
        if (named > 1)
            print_order(outlines, finding, ranks);
        if (ranks->json)
            ranks_report_print(stdout, ranks);
        if (ranks->json && !ranks->kind)
            putchar('\n');
        struct diagnosis quote = quote_of(finding, ranks);
        if (!ranks->kind)
            print_text(finding, options);
        else if (quote.call.id && (options->stacks || !finding->threads.list.count))
            traceback_print(stdout, finding->trace, &quote, options->stacks);
        show_threads(finding, ranks, named > 1, options->stacks, NULL);
    }
    bool can_tell = options->call ? !finding->ending : ending_is_known(finding->trace);
    return options->check && (finding->diagnosis.kind || ranks->kind) ? STATUS_DIFFERENT
           : (int)outlines->count < named                             ? STATUS_BAD_INPUT
           : options->check && !can_tell                              ? STATUS_CANNOT
                                                                      : STATUS_DONE;
}

static int run(int argc, char **argv)
{
    struct options options = {0};
    const struct option_spec specs[] = {
        {"call", 0, OPTION_NUMBER, &options.call, "N", "explain that call"},
        {"check", 0, OPTION_FLAG, &options.check, NULL,
         "exit with 1 for a failure, and 3 if the trace cannot tell"},
        {"stacks", 's', OPTION_FLAG, &options.stacks, NULL,
         "show whole stacks, for the failure and its related calls"},
        PROCESS_OPTION(&options.process),
        JSON_OPTION(&options.json),
    };
    int first = options_parse(&explain_command, specs, LENGTH(specs), argc, argv);
    int named = argc > first ? argc - first : 1;
    if (named > 1 && (options.call || options.process))
        usage_error(&explain_command, "--call and --process take one trace");
    struct job_ranks job = {0};
    outline_list outlines = {0};
    struct finding finding = {0};
    bool compares_ranks = !options.call && !options.process;
    if (named > 1) {
        outlines = read_all(argv + first, named, &job);
    } else {
        const char *path = argc > first ? argv[first] : "trace.db";
        finding =
            options.call ? examine_call(path, options.call) : examine_run(path, options.process);
        command_warn_of_gaps(finding.trace);
        PUSH(&outlines, outline_of(&finding, compares_ranks ? &job : NULL));
        outlines.items->path = path;
    }
    job_match(&job);
    struct ranks_report ranks = ranks_report_make(&job);
    const struct rank *subject = ranks.kind ? ranks.quoted : ranks.failed;
    if (finding.trace && subject)
        finding_free(&finding);
    if (named > 1 || subject)
        finding = subject ? examine_rank(subject) : examine_run(outlines.items->path, 0);
    int status = report(&finding, &outlines, &ranks, &options, named);
    EACH (outline, &outlines) {
        free(outline->ending);
        cJSON_Delete(outline->failure);
    }
    free(outlines.items);
    finding_free(&finding);
    ranks_report_free(&ranks);
    job_free(&job);
    return status;
}

const struct command explain_command = {
    "explain",
    "[TRACE...]",
    "Say what failed, why, and which earlier calls led to it",
    "cutrace explain --check rank-*.db",
    run,
    .wraps_program = false,
};
