#include <inttypes.h>
#include <string.h>

#include "analysis/model/edits.h"
#include "replay/search/verdict.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"

struct replay {
    struct trace *trace;
    struct job job;
    struct outcome outcome;
    struct readbacks readbacks;
    struct replay_verdict verdict;
    cJSON *unsupported;
    // For the first readback that differs.
    struct call readback;
    call_list writers;
    bool nondeterministic;
};

static bool is_changed(const struct replay *replay)
{
    return replay->job.edits.count || replay->job.replacements.count;
}

static void describe_call(struct text *text, struct trace *trace, const struct call *call)
{
    const char *kernel = trace_kernel_name(trace, call->kernel);
    const struct frame *location = trace_location(trace, call);
    text_clear(text);
    text_add(text, "call %" PRId64 ", %s", call->id, call->api->name);
    if (*kernel)
        text_add(text, "(%.*s)", function_name_length(kernel), kernel);
    if (location)
        text_add(text, ", at %s:%d", path_base(location->path), location->line);
}

static const char *result_name(const struct call *call, int code)
{
    return code ? api_result_name(call->api->domain, code) : "success";
}

static void print_differences(const struct replay *replay, struct text *text)
{
    const struct outcome *outcome = &replay->outcome;
    struct call call;
    if (trace_call(replay->trace, outcome->progress.first_result.call, &call)) {
        describe_call(text, replay->trace, &call);
        print_line(stdout, "first result that differs: %s: %s in the recording, %s now", text->data,
                   result_name(&call, outcome->progress.first_result.recorded),
                   result_name(&call, outcome->progress.first_result.replayed));
    }
    if (!replay->readback.id)
        return;
    describe_call(text, replay->trace, &replay->readback);
    print_line(stdout, "first readback that differs: %s", text->data);
    EACH (writer, &replay->writers) {
        describe_call(text, replay->trace, writer);
        print_line(stdout, "  probably written by %s", text->data);
    }
    if (!is_changed(replay))
        print_line(stdout, replay->nondeterministic
                               ? "  Replays differ from each other too, so the program is "
                                 "nondeterministic: atomics, or memory never set."
                               : "  Replays agree with each other, so this is a true divergence "
                                 "from the recording.");
}

static void print_text(const struct replay *replay)
{
    const struct outcome *outcome = &replay->outcome;
    const struct call *failure = &replay->verdict.failure;
    struct text text = {0};
    print_line(stdout,
               "replayed %" PRId64 " call%s; readbacks: %" PRId64 " equal, %" PRId64 " different",
               outcome->progress.calls, plural(outcome->progress.calls), replay->readbacks.equal,
               replay->readbacks.different);
    if (failure->id) {
        describe_call(&text, replay->trace, failure);
        print_line(stdout, "%s: %s (%d) from %s",
                   replay->verdict.reproduced ? "reproduced" : "new failure",
                   result_name(failure, failure->code), failure->code, text.data);
    }
    if (outcome->fault.code)
        print_line(stdout, "  Faults are asynchronous; 'cutrace bisect' finds the guilty launch.");
    print_differences(replay, &text);
    if (replay->unsupported->child)
        print_line(stdout, "the replay is incomplete: it left out calls that cannot be replayed");
    else if (is_changed(replay))
        print_line(stdout, "with these changes, %s", failure->id ? "it fails" : "nothing fails");
    else
        print_line(stdout, "the replay %s the recording",
                   replay->verdict.matched ? "matches" : "differs from");
    text_free(&text);
}

static void print_json(struct replay *replay)
{
    const struct outcome *outcome = &replay->outcome;
    cJSON *result = cJSON_CreateObject();
    value_add(result, "matched",
              cJSON_CreateBool(replay->verdict.matched && !replay->unsupported->child));
    value_add(result, "failure", json_call(replay->trace, &replay->verdict.failure));
    value_add(result, "calls", value_from_signed(outcome->progress.calls));
    value_add(result, "unsupported", cJSON_Duplicate(replay->unsupported, true));
    value_add(result, "differing_results", value_from_signed(outcome->progress.differing_results));
    value_add(result, "moved_objects", value_from_signed(outcome->progress.moved_objects));
    cJSON *readbacks = cJSON_AddObjectToObject(result, "readbacks");
    value_add(readbacks, "equal", value_from_signed(replay->readbacks.equal));
    value_add(readbacks, "different", value_from_signed(replay->readbacks.different));
    value_add(readbacks, "unchecked", value_from_signed(replay->readbacks.unchecked));
    value_add(readbacks, "first_different", json_call(replay->trace, &replay->readback));
    value_add(readbacks, "nondeterministic", cJSON_CreateBool(replay->nondeterministic));
    cJSON *writers = cJSON_AddArrayToObject(readbacks, "writers");
    EACH (writer, &replay->writers)
        cJSON_AddItemToArray(writers, json_call(replay->trace, writer));
    json_print(result);
}

static void examine_readback(struct replay *replay)
{
    struct trace *trace = replay->trace;
    struct call call;
    if (!trace_call(trace, replay->readbacks.first_call, &call))
        return;
    replay->readback = trace_outermost(trace, &call);
    id_list writers = replay_readback_writers(trace, &replay->readbacks);
    EACH (writer, &writers) {
        if (trace_call(trace, *writer, &call))
            PUSH(&replay->writers, trace_outermost(trace, &call));
    }
    free(writers.items);
    replay->nondeterministic =
        !is_changed(replay) &&
        replay_recheck(trace, &replay->job, &replay->outcome) == READBACK_NONDETERMINISTIC;
}

static void warn_of_changes(const struct replay *replay)
{
    const struct outcome *outcome = &replay->outcome;
    if (getenv("NV_SANITIZER_INJECTION_PORT_BASE"))
        warn("compute-sanitizer's memcheck cannot see the bounds of allocations in a replay, and "
             "passes "
             "overruns that it finds in the program");
    EACH (process, trace_processes(replay->trace)) {
        if (process->id == replay->job.process &&
            process->driver_version != outcome->progress.driver_version)
            warn("recorded with a driver for CUDA %d.%d, and replayed with one for %d.%d",
                 process->driver_version / 1000, process->driver_version % 1000 / 10,
                 outcome->progress.driver_version / 1000,
                 outcome->progress.driver_version % 1000 / 10);
    }
    EACH (device, trace_devices(replay->trace)) {
        if (device->process == replay->job.process && !device->ordinal &&
            strcmp(device->name, outcome->progress.device) != 0)
            warn("recorded on %s, and replayed on %s; limits and results may differ", device->name,
                 outcome->progress.device);
        if (device->process == replay->job.process &&
            device->ordinal == outcome->progress.device_count)
            warn("the recorded process saw more GPUs than the %d here; calls on the others will "
                 "fail",
                 outcome->progress.device_count);
    }
    if (outcome->progress.moved_objects)
        inform("%" PRId64
               " object%s could not keep %s recorded address, and pointers to %s were patched",
               outcome->progress.moved_objects, plural(outcome->progress.moved_objects),
               outcome->progress.moved_objects == 1 ? "its" : "their",
               outcome->progress.moved_objects == 1 ? "it" : "them");
    struct call last;
    struct call_filter failed = {.process = replay->job.process,
                                 .last = replay->job.until,
                                 .failed = true,
                                 .backward = true};
    if (trace_find(replay->trace, failed, &last) && !last.returned)
        warn("call %" PRId64 ", %s, never returned in the recording, and was not replayed", last.id,
             last.api->name);
}

static void choose_calls(struct replay *replay, int64_t named_process)
{
    struct job *job = &replay->job;
    struct call call = {0};
    struct edits edits = {0};
    id_list processes = {0};
    EACH (edit, &job->edits) {
        call = edits_add(&edits, replay->trace, *edit);
        PUSH(&processes, call.process);
    }
    edits_free(&edits);
    command_check_replacements(replay->trace, &job->replacements);
    if (job->until)
        call = command_find_call(replay->trace, job->until);
    job->until = job->until ? trace_outermost(replay->trace, &call).id : 0;
    job->process =
        command_pick_process(replay->trace, named_process ? named_process : call.process);
    for (size_t i = 0; i < processes.count; i++) {
        if (processes.items[i] != job->process)
            die(STATUS_BAD_INPUT, "--set %s: that call is in another process than the one replayed",
                job->edits.items[i]);
    }
    free(processes.items);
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
    replay->readbacks = replay_readbacks(&replay->outcome);
    struct call call;
    if (replay->outcome.progress.ending == ENDING_UNSUPPORTED &&
        trace_call(replay->trace, replay->outcome.progress.current, &call)) {
        cJSON *entry = json_call(replay->trace, &call);
        value_add(entry, "reason", value_from_text(outcome_refusal(&replay->outcome)));
        cJSON_AddItemToArray(replay->unsupported, entry);
        return;
    }
    outcome_require_finished(&replay->outcome, replay->trace);
    warn_of_changes(replay);
    replay->verdict = replay_judge(replay->trace, &replay->job, &replay->outcome);
    examine_readback(replay);
}

static int run(int argc, char **argv)
{
    struct replay replay = {.job = {.requests = &compare_readbacks, .request_count = 1}};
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

    for (const cJSON *call = replay.unsupported->child; call; call = call->next)
        inform("call %" PRIu64 ", %s, cannot be replayed: %s", value_number_at(call, "id"),
               value_text_at(call, "api"), value_text_at(call, "reason"));
    if (json)
        print_json(&replay);
    else if (replay.outcome.progress.ending == ENDING_FINISHED)
        print_text(&replay);
    bool good = is_changed(&replay) ? !replay.verdict.failure.id : replay.verdict.matched;
    int status = replay.unsupported->child ? STATUS_CANNOT : good ? STATUS_DONE : STATUS_DIFFERENT;
    cJSON_Delete(replay.unsupported);
    outcome_free(&replay.outcome);
    free(replay.writers.items);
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
