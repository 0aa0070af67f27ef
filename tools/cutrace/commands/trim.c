#include "replay/search/trim.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "analysis/model/snapshot/safe_call.h"
#include "base/numbers.h"
#include "schema/trace/storage/side_files.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"

// A snapshot of tens of GiB takes minutes to write.
#define TIME_TO_WRITE (1800 * SECOND)

static const char *draft;

static void remove_draft(int signal)
{
    unlink(draft);
    raise(signal);
}

static int64_t choose_start(struct trace *trace, const struct call *asked)
{
    const struct cut *cut = trace_cut(trace, asked->process);
    if (cut && asked->id < cut->before)
        die(STATUS_BAD_INPUT,
            "%s already starts at call %" PRId64 ", after call %" PRId64 ". Choose a later one",
            trace_path(trace), cut->before, asked->id);
    struct safe_call safe = safe_call_find(trace, asked, false);
    if (safe.id != asked->id)
        inform("call %" PRId64 " lies %s, so the trace starts at call %" PRId64, asked->id,
               safe.reason ? safe.reason : "inside another", safe.id);
    if (safe.waits)
        inform("work has been pending since long before call %" PRId64
               ", so the snapshot waits for it. A race with that work will not show",
               safe.id);
    return safe.id;
}

static void write_draft(struct trace *trace, struct trim *trim, const char *output)
{
    struct outcome outcome = {0};
    if (!trim_run(trace, trim, &outcome)) {
        struct met_failure stop = outcome_stop(&outcome, trace);
        if (trim->error)
            die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", output,
                trim->error);
        outcome_require_finished(&outcome, trace);
        if (!stop.code)
            die(STATUS_CANNOT,
                "call %" PRId64 " never returned, so no replay comes to it. Choose "
                "an earlier one",
                trim->from);
        die(STATUS_CANNOT,
            "the replay met %s at or before call %" PRId64
            ", so it has no memory to save. Start before the call that 'cutrace bisect' names",
            api_result_name(DOMAIN_DRIVER, stop.code), stop.call);
    }
    if (trim->difference)
        warn("the replay differs from the recording at call %" PRId64
             ", and the snapshot has the replay's data, so later readbacks may differ too",
             trim->difference);
    outcome_free(&outcome);
}

static void print_result(const struct trim *trim, const char *output, bool json)
{
    struct trace *trimmed = trace_open(output);
    int64_t calls = trace_totals(trimmed).calls;
    int64_t dropped = trace_cut(trimmed, trim->process)->calls;
    command_warn_of_gaps(trimmed);
    trace_close(trimmed);
    if (!json) {
        print_line(stdout,
                   "%s starts at call %" PRId64 ", from a snapshot of %" PRIu64
                   " bytes; it has %" PRId64 " calls, and lacks %" PRId64,
                   output, trim->from, trim->bytes, calls, dropped);
        return;
    }
    cJSON *result = cJSON_CreateObject();
    value_add(result, "from", value_from_signed(trim->from));
    value_add(result, "calls", value_from_signed(calls));
    value_add(result, "dropped_calls", value_from_signed(dropped));
    value_add(result, "snapshot_bytes", value_from_unsigned(trim->bytes));
    json_print(result);
}

static int run(int argc, char **argv)
{
    const char *output = NULL;
    int64_t from = 0;
    int64_t time_limit = 0;
    bool json = false;
    const struct option_spec specs[] = {
        {"from", 0, OPTION_NUMBER, &from, "N", "the call to start at"},
        {"output", 'o', OPTION_TEXT, &output, "FILE", "the trimmed trace"},
        {"time-limit", 0, OPTION_SECONDS, &time_limit, "SECONDS", "give up after that long"},
        JSON_OPTION(&json),
    };
    int first = options_parse(&trim_command, specs, LENGTH(specs), argc, argv);
    if (!from)
        usage_error(&trim_command, "trim needs --from N, the call to start at");
    if (!output)
        usage_error(&trim_command, "trim needs -o FILE for the trimmed trace");
    struct trace *trace = command_open_trace(&trim_command, argc - first, argv + first);
    command_check_trace_output(trace, output);
    struct call asked = command_find_call(trace, from);
    char *target = trace_target(output);
    char *path = format_string("%s.%d.draft", target, getpid());
    struct trim trim = {
        .process = asked.process,
        .from = choose_start(trace, &asked),
        .output = draft = path,
        .time_limit =
            time_limit
                ? time_limit
                : (int64_t)smaller(sum(trial_default_time_limit(trace), TIME_TO_WRITE), INT64_MAX)};
    command_require_replayable(trace, trim.process, trim.from);
    struct sigaction action = {.sa_handler = remove_draft, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    write_draft(trace, &trim, output);
    if (!trace_keep_old(output) || rename(path, target) != 0)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. The trimmed trace is %s", output,
            strerror(errno), path);
    size_t others = trace_processes(trace)->count - 1;
    if (others)
        inform("%s has only the process of call %" PRId64 ", and not the other %zu", output, from,
               others);
    print_result(&trim, output, json);
    trace_close(trace);
    free(target);
    return STATUS_DONE;
}

const struct command trim_command = {
    "trim",
    "[TRACE] --from N -o FILE",
    "Write a trace that starts at a later call, from a snapshot",
    "cutrace trim train.db --from 2500000 -o late.db",
    run,
    .wraps_program = false,
};
