#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/ending.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

enum { HANDLED_SHOWN = 8 };

struct finding {
    struct trace *trace;
    struct failures failures;
    struct diagnosis diagnosis;
    char *ending; // what to say in place of a diagnosis
};

static struct finding examine(const char *path, int64_t process, int64_t id)
{
    struct finding finding = {.trace = trace_open(path)};
    if (!id) {
        finding.failures =
            failures_survey(finding.trace, command_pick_process(finding.trace, process));
        finding.diagnosis = diagnose_process(finding.trace, &finding.failures);
        finding.ending = ending_describe(finding.trace, &finding.failures);
        return finding;
    }
    struct call call = command_find_call(finding.trace, id);
    if (!call.returned && failure_is_cut_off(finding.trace, &call))
        finding.ending =
            format_string("Cannot tell: recording stopped inside call %" PRId64 ".", id);
    else if (call.code || !call.returned)
        finding.diagnosis = diagnose_call(finding.trace, &call);
    return finding;
}

// A bad trace ends the process that reads it, so one of many is tried in a child, which says why.
static bool is_readable(const char *path)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        examine(path, 0, 0);
        _Exit(0);
    }
    return child < 0 || waitpid(child, &status, 0) < 0 || status == 0;
}

// Nanoseconds since 1970, by the clock of the trace's machine.
static double time_of_failure(const struct finding *finding)
{
    const struct call *call = &finding->diagnosis.call;
    return (double)trace_number(finding->trace, "started") + (double)call->start +
           (double)call->duration;
}

// A rank that was killed inside a call says less than one whose call failed.
static int rank_of(const struct finding *finding)
{
    if (finding->diagnosis.kind)
        return finding->diagnosis.call.returned ? 0 : 1;
    return !ending_is_known(finding->trace) ? 2 : ending_is_clean(finding->trace) ? 4 : 3;
}

// Failures come first, in order of time.
static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) - rank_of(b);
    return (time_of_failure(a) > time_of_failure(b)) - (time_of_failure(a) < time_of_failure(b));
}

static void print_text(const struct finding *finding, int64_t id)
{
    struct trace *trace = finding->trace;
    if (finding->diagnosis.kind)
        plain_print_diagnosis(stdout, trace, &finding->diagnosis, "error");
    else if (finding->ending)
        print_line(stdout, "%s", finding->ending);
    else
        print_line(stdout, "Call %" PRId64 " succeeded.", id);
    if (!finding->diagnosis.kind && !id && trace_last_call(trace))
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

static void print_json(const struct finding *findings, int count)
{
    struct trace *trace = findings[0].trace;
    cJSON *result = json_diagnosis(trace, &findings[0].diagnosis);
    if (!findings[0].diagnosis.kind && findings[0].ending)
        cJSON_ReplaceItemInObject(result, "message", value_from_text(findings[0].ending));
    json_add_ending(result, trace);
    cJSON *list = cJSON_AddArrayToObject(result, "handled");
    EACH (call, &findings[0].failures.handled) {
        struct diagnosis handled = diagnose_call(trace, call);
        cJSON *entry = json_call(trace, call);
        json_add_explanation(entry, trace, &handled);
        cJSON_AddItemToArray(list, entry);
        diagnosis_free(&handled);
    }
    value_add(result, "trace", value_from_text(trace_path(trace)));
    list = cJSON_AddArrayToObject(result, "traces");
    for (int i = 0; i < count; i++) {
        cJSON *entry = cJSON_CreateObject();
        value_add(entry, "trace", value_from_text(trace_path(findings[i].trace)));
        value_add(entry, "failure", json_call(findings[i].trace, &findings[i].diagnosis.call));
        cJSON_AddItemToArray(list, entry);
    }
    json_print(result);
}

static void print_order(const struct finding *findings, int count)
{
    for (int i = 0; i < count; i++) {
        const struct finding *finding = &findings[i];
        const char *path = trace_path(finding->trace);
        if (!finding->diagnosis.kind && ending_is_clean(finding->trace))
            print_line(stdout, "%s has no failure", path);
        else if (!finding->diagnosis.kind)
            print_line(stdout, "%s: %s", path, finding->ending);
        else if (i == 0)
            print_line(stdout, "%s failed first, on %s", path, trace_text(finding->trace, "host"));
        else if (!finding->diagnosis.call.returned)
            print_line(stdout, "%s ended inside %s", path, finding->diagnosis.call.api->name);
        else
            print_line(stdout, "%s failed %.3f s later, in %s", path,
                       (time_of_failure(finding) - time_of_failure(findings)) / 1e9,
                       finding->diagnosis.call.api->name);
    }
    putchar('\n');
}

static int run(int argc, char **argv)
{
    bool json = false;
    bool check = false;
    int64_t call = 0;
    int64_t process = 0;
    const struct option_spec specs[] = {
        {"call", 0, OPTION_NUMBER, &call, "N", "explain that call"},
        {"check", 0, OPTION_FLAG, &check, NULL,
         "exit with 1 for a failure, and 3 if the trace cannot tell"},
        PROCESS_OPTION(&process),
        JSON_OPTION(&json),
    };
    int first = options_parse(&explain_command, specs, LENGTH(specs), argc, argv);
    int named = argc > first ? argc - first : 1;
    if (named > 1 && (call || process))
        usage_error(&explain_command, "--call and --process take one trace");
    struct finding *findings = allocate(named * sizeof *findings);
    const char **paths = allocate(named * sizeof *paths);
    int count = 0;
    for (int i = 0; i < named; i++) {
        paths[count] = argc > first ? argv[first + i] : "trace.db";
        count += named == 1 || is_readable(paths[count]);
    }
    if (!count)
        die(STATUS_BAD_INPUT, "none of the %d traces can be read", named);
    for (int i = 0; i < count; i++) {
        findings[i] = examine(paths[i], process, call);
        command_warn_of_gaps(findings[i].trace);
    }
    free((void *)paths);
    qsort(findings, count, sizeof *findings, compare_findings);

    if (named > 1 && !json)
        print_order(findings, count);
    if (json)
        print_json(findings, count);
    else
        print_text(findings, call);
    bool can_tell = call ? !findings[0].ending : ending_is_known(findings[0].trace);
    int status = check && findings[0].diagnosis.kind ? STATUS_DIFFERENT
                 : count < named                     ? STATUS_BAD_INPUT
                 : check && !can_tell                ? STATUS_CANNOT
                                                     : STATUS_DONE;
    for (int i = 0; i < count; i++) {
        diagnosis_free(&findings[i].diagnosis);
        failures_free(&findings[i].failures);
        free(findings[i].ending);
        trace_close(findings[i].trace);
    }
    free(findings);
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
