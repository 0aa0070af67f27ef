#include <inttypes.h>
#include <string.h>

#include "analysis/model/edits.h"
#include "analysis/model/kernels.h"
#include "analysis/model/memory.h"
#include "base/map.h"
#include "replay/search/report.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"

struct replay {
    struct trace *trace;
    struct job job;
    id_list edited; // the call of each edit
    struct outcome outcome;
    struct replay_report report;
    cJSON *unsupported;
};

static int status_of(enum match match)
{
    return match == MATCH_DIFFERS   ? STATUS_DIFFERENT
           : match == MATCH_PARTIAL ? STATUS_CANNOT
                                    : STATUS_DONE;
}

static void print_json(struct replay *replay)
{
    const struct outcome *outcome = &replay->outcome;
    const struct replay_report *report = &replay->report;
    enum match match = report->verdict.match;
    cJSON *result = cJSON_CreateObject();
    value_add(result, "verdict", value_from_text(match_name(match)));
    value_add(result, "matched", cJSON_CreateBool(status_of(match) == STATUS_DONE));
    value_add(result, "failure", json_call(replay->trace, &report->verdict.failure));
    value_add(result, "calls", value_from_signed(outcome->progress.calls));
    value_add(result, "unsupported", cJSON_Duplicate(replay->unsupported, true));
    value_add(result, "differing_results", value_from_signed(outcome->progress.results.count));
    value_add(result, "differing_queries", value_from_signed(outcome->progress.answers.count));
    cJSON *gaps = cJSON_AddArrayToObject(result, "not_compared");
    EACH (gap, &report->verdict.gaps)
        cJSON_AddItemToArray(gaps, value_from_text(*gap));
    value_add(result, "moved_objects", value_from_signed(outcome->progress.moved_objects));
    cJSON *readbacks = cJSON_AddObjectToObject(result, "readbacks");
    value_add(readbacks, "equal", value_from_signed(report->readbacks.equal));
    value_add(readbacks, "different", value_from_signed(report->readbacks.different));
    value_add(readbacks, "unchecked", value_from_signed(report->readbacks.unchecked));
    value_add(readbacks, "first_different", json_call(replay->trace, &report->readback));
    value_add(readbacks, "nondeterministic", cJSON_CreateBool(report->agreement.varies));
    value_add(readbacks, "replays", value_from_signed(report->agreement.replays));
    cJSON *writers = cJSON_AddArrayToObject(readbacks, "writers");
    EACH (writer, &report->writers)
        cJSON_AddItemToArray(writers, json_call(replay->trace, writer));
    json_print(result);
}

static void warn_of_changes(const struct replay *replay)
{
    const struct outcome *outcome = &replay->outcome;
    if (getenv("NV_SANITIZER_INJECTION_PORT_BASE"))
        warn("compute-sanitizer's memcheck cannot see the bounds of allocations in a replay, and "
             "passes "
             "overruns that it finds in the program");
    EACH (process, trace_processes(replay->trace)) {
        if (process->id == replay->job.process && outcome->progress.is_other_driver)
            warn("recorded with a driver for CUDA %d.%d, and replayed with one for %d.%d",
                 process->driver_version / 1000, process->driver_version % 1000 / 10,
                 outcome->progress.driver_version / 1000,
                 outcome->progress.driver_version % 1000 / 10);
    }
    const struct device *device =
        process_device(replay->trace, replay->job.process, outcome->progress.other_gpu.recorded);
    if (device && outcome->progress.is_other_gpu)
        warn("recorded on %s, and replayed on %s; limits and results may differ", device->name,
             outcome->progress.other_gpu.name);
    if (outcome->progress.moved_objects)
        inform("%" PRId64
               " object%s could not keep %s recorded address, and pointers to %s were patched",
               outcome->progress.moved_objects, plural(outcome->progress.moved_objects),
               outcome->progress.moved_objects == 1 ? "its" : "their",
               outcome->progress.moved_objects == 1 ? "it" : "them");
}

static bool uses_kernel(const struct replay *replay, const char *replacement)
{
    char *name = format_string("%.*s", (int)strcspn(replacement, "="), replacement);
    struct call last = command_find_call(replay->trace, replay->job.until);
    struct cursor *cursor = trace_select(
        replay->trace, (struct call_filter){.process = replay->job.process,
                                            .last = last.id + last.span,
                                            .kinds = KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_NODE)});
    struct map seen = {0};
    bool found = false;
    for (struct call call; !found && cursor_next(cursor, &call);) {
        if (!call.kernel || map_get(&seen, call.kernel))
            continue;
        map_set(&seen, call.kernel, true);
        found = kernel_is_named(trace_kernel_symbol(replay->trace, call.kernel), name);
    }
    cursor_close(cursor);
    map_free(&seen, NULL);
    free(name);
    return found;
}

// A change that the replay never comes to would seem to mend whatever follows.
static void require_changes_in_reach(const struct replay *replay)
{
    const struct job *job = &replay->job;
    for (size_t i = 0; i < replay->edited.count; i++) {
        struct call call = command_find_call(replay->trace, replay->edited.items[i]);
        if (call.process != job->process)
            die(STATUS_BAD_INPUT, "--set %s: that call is in another process than the one replayed",
                job->edits.items[i]);
        if (job->until && trace_outermost(replay->trace, &call).id > job->until)
            die(STATUS_BAD_INPUT,
                "--set %s: --until ends the replay before that call. Raise it, or leave it out",
                job->edits.items[i]);
    }
    EACH (replacement, &job->replacements) {
        if (job->until && !uses_kernel(replay, *replacement))
            die(STATUS_BAD_INPUT,
                "--replace-kernel %s: --until ends the replay before that kernel is used. Raise "
                "it, or leave it out",
                *replacement);
    }
}

static void choose_calls(struct replay *replay, int64_t named_process)
{
    struct job *job = &replay->job;
    struct call call = {0};
    struct edits edits = {0};
    EACH (edit, &job->edits) {
        call = edits_add(&edits, replay->trace, *edit);
        PUSH(&replay->edited, call.id);
    }
    edits_free(&edits);
    command_check_replacements(replay->trace, &job->replacements);
    if (job->until)
        call = command_find_call(replay->trace, job->until);
    job->until = job->until ? trace_outermost(replay->trace, &call).id : 0;
    job->process =
        command_pick_process(replay->trace, named_process ? named_process : call.process);
    require_changes_in_reach(replay);
    job->time_limit = job->time_limit ? job->time_limit : trial_default_time_limit(replay->trace);
}

// A call that failed in the recording changed nothing, so the replay can go on without it.
static bool is_blocked(const struct replay *replay)
{
    for (const cJSON *call = replay->unsupported->child; call; call = call->next) {
        if (!value_number_at(call, "code"))
            return true;
    }
    return false;
}

static void perform(struct replay *replay)
{
    trial_run(replay->trace, &replay->job, &replay->outcome);
    struct call call;
    if (replay->outcome.progress.ending == ENDING_UNSUPPORTED &&
        trace_call(replay->trace, replay->outcome.progress.current, &call)) {
        cJSON *entry = json_call(replay->trace, &call);
        value_add(entry, "reason", value_from_text(outcome_refusal(&replay->outcome)));
        cJSON_AddItemToArray(replay->unsupported, entry);
    } else {
        outcome_require_finished(&replay->outcome, replay->trace);
    }
    warn_of_changes(replay);
}

// A changed replay is not meant to match, so it is judged by whether anything fails.
static int exit_status(const struct replay *replay)
{
    const struct replay_verdict *verdict = &replay->report.verdict;
    if (!job_is_changed(&replay->job))
        return status_of(verdict->match);
    return verdict->failure.id         ? STATUS_DIFFERENT
           : verdict->may_hide_failure ? STATUS_CANNOT
                                       : STATUS_DONE;
}

static int run(int argc, char **argv)
{
    struct replay replay = {
        .job = {.requests = verdict_requests, .request_count = VERDICT_REQUESTS}};
    int64_t process = 0;
    bool json = false;
    const struct option_spec specs[] = {
        {"until", 0, OPTION_NUMBER, &replay.job.until, "N", "stop after that call"},
        {"set", 0, OPTION_LIST, &replay.job.edits, "N.ARG=VALUE",
         "change an argument of call N; may be repeated"},
        REPLACE_OPTION(&replay.job.replacements),
        {"time-limit", 0, OPTION_SECONDS, &replay.job.time_limit, "SECONDS",
         "give up after that long"},
        PROCESS_OPTION(&process),
        JSON_OPTION(&json),
    };
    int first = options_parse(&replay_command, specs, LENGTH(specs), argc, argv);
    replay.trace = command_open_trace(&replay_command, argc - first, argv + first);
    choose_calls(&replay, process);
    command_warn_of_gaps(replay.trace);
    replay.unsupported = json_blockers(replay.trace, replay.job.process, replay.job.until);
    if (!is_blocked(&replay))
        perform(&replay);
    replay.report = replay_report_make(replay.trace, &replay.job, &replay.edited, &replay.outcome);

    for (const cJSON *call = replay.unsupported->child; call; call = call->next)
        inform("call %" PRIu64 ", %s, cannot be replayed: %s", value_number_at(call, "id"),
               value_text_at(call, "api"), value_text_at(call, "reason"));
    if (json)
        print_json(&replay);
    else
        replay_report_print(&replay.report);
    int status = exit_status(&replay);
    replay_report_free(&replay.report);
    free(replay.edited.items);
    cJSON_Delete(replay.unsupported);
    outcome_free(&replay.outcome);
    free(replay.job.edits.items);
    free(replay.job.replacements.items);
    trace_close(replay.trace);
    return status;
}

const struct command replay_command = {
    "replay",
    "[TRACE]",
    "Re-execute a trace on the GPU, and compare results and readbacks",
    "cutrace replay --set 16.ByteCount=4",
    run,
    .wraps_program = false,
};
