#include "replay/search/verdict.h"

#include <inttypes.h>

#include "analysis/model/blockers.h"
#include "replay/search/recorded_fault.h"

#define ISSUED "issued calls"

const struct request verdict_requests[VERDICT_REQUESTS] = {{.observer = READBACKS},
                                                           {.observer = ISSUED}};

struct judgement {
    struct trace *trace;
    const struct job *job;
    const struct outcome *outcome;
    struct failures failures;
    struct diagnosis expected; // the failure that explain names
    struct recorded_fault fault;
    bool has_same_fault;
    bool lacks_needed_call; // without which no failure counts as reproduced
    struct replay_verdict verdict;
};

#define ADD_GAP(judgement, ...) PUSH(&(judgement)->verdict.gaps, format_string(__VA_ARGS__))

const char *match_name(enum match match)
{
    static const char *const names[] = {[MATCH_REPRODUCED] = "reproduced",
                                        [MATCH_EXACT] = "exact",
                                        [MATCH_RESULTS_ONLY] = "results-only",
                                        [MATCH_PARTIAL] = "partial",
                                        [MATCH_DIFFERS] = "differs"};
    return names[match];
}

static bool is_asked_for(const struct job *job, int64_t call)
{
    return !job->until || call <= job->until;
}

static bool faults_in_other_work(const struct judgement *judgement)
{
    struct job serial = *judgement->job;
    serial.requests = &(struct request){.observer = "serial"};
    serial.request_count = 1;
    serial.until = judgement->outcome->fault.call;
    serial.quiet = true;
    struct outcome outcome = {0};
    trial_run(judgement->trace, &serial, &outcome);
    struct met_failure met = outcome.fault;
    outcome_free(&outcome);
    return met.code && !recorded_fault_matches(judgement->trace, &judgement->fault, met, true);
}

static void compare_faults(struct judgement *judgement)
{
    const struct recorded_fault *recorded = &judgement->fault;
    const struct progress *progress = &judgement->outcome->progress;
    struct met_failure met = judgement->outcome->fault;
    if (!recorded->report.id)
        return;
    if (!met.code && progress->ending == ENDING_FINISHED &&
        progress->current >= recorded->report.id)
        judgement->verdict.absent_fault = recorded->report;
    if (!api_results_are_one_fault(recorded->report.code, met.code))
        return;
    judgement->has_same_fault = recorded_fault_matches(judgement->trace, recorded, met, false) &&
                                !(recorded_fault_is_in_doubt(judgement->trace, recorded, met) &&
                                  faults_in_other_work(judgement));
    judgement->verdict.is_other_work = !judgement->has_same_fault;
}

// The first failure that the recording lacks, or else the one that explain names, if the replay met
// it.
static void choose_failure(struct judgement *judgement)
{
    struct trace *trace = judgement->trace;
    const struct outcome *outcome = judgement->outcome;
    const struct diagnosis *expected = &judgement->expected;
    struct replay_verdict *verdict = &judgement->verdict;
    bool expected_met = api_result_is_sticky(expected->call.code)
                            ? judgement->has_same_fault
                            : outcome_code(outcome, expected->call.id);
    for (size_t i = 0; i < outcome->met.count && !verdict->failure.id; i++) {
        struct met_failure met = outcome->met.items[i];
        struct call call;
        if (!trace_call(trace, met.call, &call))
            continue;
        bool sticky = api_result_is_sticky(met.code);
        bool recorded = sticky ? judgement->has_same_fault
                               : call.code && failure_origin(trace, &call).code == met.code;
        bool set_aside = recorded && !sticky &&
                         (failure_judge(trace, &call) != VERDICT_UNHANDLED ||
                          (expected_met && call.id == expected->caused_by));
        if (set_aside)
            continue;
        call.code = met.code;
        verdict->failure = call;
        verdict->reproduced = recorded;
    }
}

static id_list list_issued(const struct outcome *outcome, const char *key)
{
    id_list calls = {0};
    EACH_FINDING (finding, outcome, ISSUED) {
        if (value_at(finding, key))
            PUSH(&calls, (int64_t)value_number_at(finding, key));
    }
    id_list_sort(&calls);
    return calls;
}

// Calls after a fault only repeat it, and those from where a replay stopped were not its to issue.
static void add_failures_left_out(struct judgement *judgement)
{
    struct trace *trace = judgement->trace;
    const struct outcome *outcome = judgement->outcome;
    bool has_stopped = outcome->fault.code || outcome->progress.ending != ENDING_FINISHED;
    int64_t last = outcome->progress.current - has_stopped;
    id_list issued = list_issued(outcome, "failed");
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){
                   .process = judgement->job->process, .outermost = true, .failed = true});
    struct call first = {0};
    int64_t count = 0;
    for (struct call call;
         cursor_next(cursor, &call) && call.id <= last && !api_result_is_sticky(call.code);) {
        if (!call.returned || id_list_has(&issued, call.id) ||
            failure_judge(trace, &call) == VERDICT_ROUTINE)
            continue;
        first = count++ ? first : call;
        judgement->lacks_needed_call |= call.id == judgement->expected.call.id;
        trace_trim(trace);
    }
    cursor_close(cursor);
    free(issued.items);
    if (count)
        ADD_GAP(judgement,
                "call %" PRId64 ", %s, which failed with %s in the recording and was not issued",
                first.id, first.api->name, api_result_name(first.api->domain, first.code));
    if (count > 1)
        ADD_GAP(judgement, "%" PRId64 " more failed call%s that the replay did not issue",
                count - 1, plural(count - 1));
}

// After a fault, none could finish.
static void add_unfinished_collective(struct judgement *judgement)
{
    struct cursor *cursor = trace_select_collectives(judgement->trace, judgement->job->process);
    for (struct collective each; !judgement->outcome->fault.code &&
                                 cursor_next_collective(cursor, &each) &&
                                 is_asked_for(judgement->job, each.call);) {
        if (!collective_is_unfinished(&each) && each.state != COLLECTIVE_FAILED)
            continue;
        ADD_GAP(judgement, "call %" PRId64 ", %s, which %s in the recording", each.call,
                collective_name(each.kind),
                each.state == COLLECTIVE_FAILED ? "failed" : "never finished");
        break;
    }
    cursor_close(cursor);
}

static void add_calls_left_out(struct judgement *judgement)
{
    const struct job *job = judgement->job;
    const struct progress *progress = &judgement->outcome->progress;
    blocker_list blockers = blockers_find(judgement->trace, job->process, job->until);
    judgement->lacks_needed_call = blockers.count || progress->ending != ENDING_FINISHED;
    free(blockers.items);
    if (progress->ending == ENDING_UNSUPPORTED)
        ADD_GAP(judgement, "all from call %" PRId64 " on, which cannot be replayed",
                progress->current);
    else if (judgement->lacks_needed_call)
        ADD_GAP(judgement, "%s calls that cannot be replayed",
                progress->calls ? "the" : "anything, as the trace has");
    else if (!progress->calls)
        ADD_GAP(judgement, "anything, as the trace has no call that returned");
    add_failures_left_out(judgement);
    add_unfinished_collective(judgement);
    EACH (call, &judgement->failures.unhandled) {
        if (!call->returned && is_asked_for(job, call->id))
            ADD_GAP(judgement, "call %" PRId64 ", %s, which never returned in the recording",
                    call->id, call->api->name);
    }
    if (!trace_number(judgement->trace, "complete"))
        ADD_GAP(judgement, "the calls that were not recorded, as the trace is incomplete");
}

static void add_edits_left_out(struct judgement *judgement, const id_list *edited)
{
    id_list issued = list_issued(judgement->outcome, "edited");
    for (size_t i = 0; i < edited->count; i++) {
        if (!id_list_has(&issued, edited->items[i]))
            ADD_GAP(judgement, "the effect of --set %s, as that call was not issued",
                    judgement->job->edits.items[i]);
    }
    free(issued.items);
}

// Returns whether any of it was asked for. Under --no-data, what follows from the uploads is not.
static bool add_data_left_out(struct judgement *judgement, const struct readbacks *readbacks)
{
    int64_t upload = judgement->outcome->progress.lacking_upload;
    int64_t others = readbacks->unchecked - readbacks->after_zeros;
    if (upload)
        ADD_GAP(judgement,
                "data from call %" PRId64 " on, as the trace lacks its upload, and zeros were used",
                upload);
    else if (readbacks->after_zeros)
        ADD_GAP(judgement, "data after an edit made a call upload more than was recorded");
    // A fault takes with it the comparisons that its streams had not come to.
    if (others && !judgement->outcome->fault.code)
        ADD_GAP(judgement,
                "%" PRId64
                " readback%s whose hash the trace lacks, or whose memory the replay could not read",
                others, plural(others));
    bool lacks_data = upload || readbacks->after_zeros;
    return others || (lacks_data && !trace_number(judgement->trace, "no data"));
}

// Its calls failed for the fork, so whatever they do in a replay says nothing.
static bool is_forked(struct trace *trace, int64_t process)
{
    struct call first;
    return trace_find(trace, (struct call_filter){.process = process}, &first) &&
           trace_fact(trace, first.id, FACT_FORKED_FROM, &(uint64_t){0});
}

static bool differs(const struct judgement *judgement, const struct readbacks *readbacks)
{
    const struct outcome *outcome = judgement->outcome;
    return outcome->progress.results.count || readbacks->different ||
           judgement->verdict.absent_fault.id ||
           (outcome->fault.code && !judgement->has_same_fault);
}

struct replay_verdict replay_judge(struct trace *trace, const struct job *job,
                                   const id_list *edited, const struct outcome *outcome)
{
    struct judgement judgement = {.trace = trace,
                                  .job = job,
                                  .outcome = outcome,
                                  .failures = failures_survey(trace, job->process),
                                  .fault = recorded_fault_find(trace, job->process)};
    struct replay_verdict *verdict = &judgement.verdict;
    struct readbacks readbacks = replay_readbacks(outcome);
    judgement.expected = diagnose_process(trace, &judgement.failures);
    compare_faults(&judgement);
    choose_failure(&judgement);
    if (!is_asked_for(job, judgement.expected.call.id))
        verdict->later_failure = judgement.expected.call.id;

    bool forked = is_forked(trace, job->process);
    if (forked) {
        ADD_GAP(&judgement,
                "the effect of the fork that made this process, as a replay does not fork");
        verdict->reproduced = false;
    }
    add_calls_left_out(&judgement);
    add_edits_left_out(&judgement, edited);
    bool lacks_calls = verdict->gaps.count;
    bool lacks_data = add_data_left_out(&judgement, &readbacks);
    bool has_zeros = outcome->progress.lacking_upload || readbacks.after_zeros;
    // A kernel's fault may need the data that the program had.
    verdict->may_hide_failure =
        lacks_calls || (judgement.fault.report.id && outcome->progress.lacking_upload);

    if (!forked && differs(&judgement, &readbacks))
        verdict->match = MATCH_DIFFERS;
    else if (verdict->reproduced && !judgement.lacks_needed_call)
        verdict->match = MATCH_REPRODUCED;
    else if (lacks_calls || lacks_data)
        verdict->match = MATCH_PARTIAL;
    else
        verdict->match = readbacks.equal && !has_zeros ? MATCH_EXACT : MATCH_RESULTS_ONLY;
    recorded_fault_free(&judgement.fault);
    diagnosis_free(&judgement.expected);
    failures_free(&judgement.failures);
    return *verdict;
}

void replay_verdict_free(struct replay_verdict *verdict)
{
    EACH (gap, &verdict->gaps)
        free(*gap);
    free(verdict->gaps.items);
}
