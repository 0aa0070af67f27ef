#include "replay/search/bisect.h"

#include <math.h>

#include "analysis/explain/faults/fault.h"
#include "replay/search/faults/measure.h"
#include "replay/search/faults/victim.h"

enum {
    TRIES_TO_REPRODUCE = 10, // for a fault, which may be flaky
    RUNS_TO_CONFIRM = 3,
    RUNS_FOR_RATE = 12,
    MOST_REPEATS = 30,
};
#define CHANCE_OF_FALSE_PASS 0.01
#define FAILS_IN_REPLAY_ONLY "fails-in-replay-only"

static void aim(struct search *search, const struct call *call)
{
    // A replay gives the driver's code, which the runtime may have renamed.
    struct call origin = failure_origin(search->trace, call);
    search->code = origin.code ? origin.code : call->code;
    search->call = call->id;
}

static void find_recorded_fault(struct search *search)
{
    if (!api_result_is_sticky(search->code))
        return;
    search->fault = recorded_fault_find(search->trace, search->process);
    if (!api_results_are_one_fault(search->fault.report.code, search->code))
        search->fault.report.id = 0;
}

bool bisect_aim_at_failure(struct search *search, struct diagnosis *unproven)
{
    struct failures failures = failures_survey(search->trace, search->process);
    struct diagnosis diagnosis = diagnose_process(search->trace, &failures);
    bool found = diagnosis.call.code && !diagnosis.beyond_replay;
    if (found)
        aim(search, &diagnosis.call);
    if (diagnosis.beyond_replay)
        *unproven = diagnosis;
    else
        diagnosis_free(&diagnosis);
    failures_free(&failures);
    return found;
}

int64_t bisect_aim_at_code(struct search *search, int code, bool include_handled)
{
    int64_t passed_over = 0;
    search->code = code;
    search->call = 0;
    search->takes_any_work = true;
    struct cursor *cursor = trace_select(
        search->trace,
        (struct call_filter){.process = search->process, .outermost = true, .failed = true});
    for (struct call call; !search->call && cursor_next(cursor, &call);) {
        if (call.api->flags & API_ECHO ||
            (call.code != code && failure_origin(search->trace, &call).code != code))
            continue;
        if (include_handled || failure_judge(search->trace, &call) == VERDICT_UNHANDLED)
            aim(search, &call);
        else
            passed_over++;
    }
    cursor_close(cursor);
    return passed_over;
}

static int64_t test_prefix(struct search *search, struct job job)
{
    int64_t found = search_test(search, job);
    outcome_require_finished(&search->outcome, search->trace);
    return found;
}

static int64_t outermost_up_to(struct search *search, int64_t id)
{
    struct call call;
    struct call_filter filter = {
        .process = search->process, .last = id, .outermost = true, .backward = true};
    return id > 0 && trace_find(search->trace, filter, &call) ? call.id : 0;
}

// Runs a failing prefix again. If it ever passes, later verdicts take as many runs as that rate
// needs.
static void measure_rate(struct search *search, struct bisection *result, int64_t until)
{
    for (int wanted = search->repeats > 1 ? RUNS_FOR_RATE : RUNS_TO_CONFIRM; result->runs < wanted;
         result->runs++) {
        result->failed_runs += search_try(search, (struct job){.until = until}) != 0;
        outcome_require_finished(&search->outcome, search->trace);
        wanted = result->failed_runs <= result->runs ? RUNS_FOR_RATE : wanted;
    }
    if (result->failed_runs < result->runs) {
        double rate = (double)result->failed_runs / (result->runs + 1);
        double needed = fmin(ceil(log(CHANCE_OF_FALSE_PASS) / log(1 - rate)), MOST_REPEATS);
        search->repeats = (int)fmax(needed, search->repeats);
    }
}

// No shorter prefix can fault either, so none is worth the trials that a flaky fault takes.
static int64_t last_before_any_work(struct search *search)
{
    struct call first;
    struct call_filter work = {.process = search->process, .kinds = KINDS_OF_WORK};
    return trace_find(search->trace, work, &first)
               ? outermost_up_to(search, trace_outermost(search->trace, &first).id - 1)
               : 0;
}

// Narrows (passing, failing] down to neighbours. A trial may tell of an earlier failing prefix than
// its own. Returns 0 if another failure hides whether a prefix has the fault.
static int64_t narrow(struct search *search, struct bisection *result, int64_t failing)
{
    int64_t *passing = &result->passing;
    bool asynchronous = api_result_is_sticky(search->code);
    int64_t idle = asynchronous ? last_before_any_work(search) : 0;
    for (int64_t before; (before = outermost_up_to(search, failing - 1)) > *passing;) {
        int64_t middle =
            asynchronous ? outermost_up_to(search, *passing + (failing - *passing) / 2) : before;
        middle = middle < idle && idle < failing ? idle : middle;
        middle = middle > *passing ? middle : before;
        int64_t found = test_prefix(search, (struct job){.until = middle});
        if (found) {
            failing = found > *passing && found < middle ? found : middle;
        } else if (asynchronous && search->obstacle.code) {
            return 0;
        } else {
            *passing = middle;
            result->other_code = search->obstacle.code;
        }
    }
    return failing;
}

static void explain_fault_of(struct search *search, struct bisection *result,
                             const struct fault_search *measured, struct fault fault)
{
    fault.code = search->code;
    fault.launch = trace_outermost(search->trace, &measured->work.at);
    fault.graph_kernel = measured->work.node ? measured->work.source.id : 0;
    fault.assertion = measured->assertion.text;
    fault.stored = measured->stored;
    fault.stored_in_part = measured->stored_in_part;
    result->diagnosis = diagnose_fault(search->trace, &fault);
    if (!search->fault.report.id ||
        !recorded_fault_clears(search->trace, &search->fault, fault.launch.id))
        return;
    result->diagnosis.kind = FAILS_IN_REPLAY_ONLY;
    text_add(&result->diagnosis.message,
             " This is not the recorded fault: the recording saw this work finish without one.");
}

// For a call at which the last trial has faulted. Returns false if it does not after a wait.
static bool measure_fault(struct search *search, struct bisection *result, const struct call *call,
                          bool is_serial)
{
    size_t limits = limits_mark(search->trace);
    struct fault_search fault = {.search = search,
                                 .work = work_of(search->trace, call->id, 0, 0),
                                 .assertion = assertion_find(search->outcome.output, NULL),
                                 .log = &result->log,
                                 .is_serial = is_serial};
    bool can_watch = fault.work.at.api->kind == KIND_LAUNCH;
    bool faults = can_watch ? measure_access(&fault)
                            : test_prefix(search, (struct job){.until = call->id,
                                                               WITH_BARRIER(call->id)}) == call->id;
    if (faults && fault.work.at.api->kind == KIND_GRAPH_LAUNCH) {
        fault.work = graph_find_node(search, &fault.work, &can_watch);
        if (!can_watch)
            limit_reached(
                search->trace,
                "the kernel's accesses were not watched, as its graph cannot be run node by node");
        can_watch = can_watch && fault.work.source.kernel && measure_access(&fault);
    }
    if (faults && can_watch)
        measure_cause(&fault);
    if (faults)
        explain_fault_of(search, result, &fault,
                         (struct fault){.measurement = &fault.measurement, .limits = limits});
    else
        limits_forget(search->trace, limits);
    fault_search_free(&fault);
    return faults;
}

static void explain_race(struct search *search, struct bisection *result, const struct call *last,
                         struct assertion assertion)
{
    size_t limits = limits_mark(search->trace);
    struct fault_search fault = {.work = victim_find(search, last), .assertion = assertion};
    struct race race = race_find(search->trace, &fault.work, last);
    // A wait before the last call is known to end the fault.
    if (race.rival.id != last->id &&
        (test_prefix(search, (struct job){.until = last->id, WITH_BARRIER(race.rival.id)}) ||
         search->obstacle.code))
        race = (struct race){.victim = fault.work, .rival = *last};
    result->rival = race.rival.id;
    PUSH(&result->log, (struct experiment){.change = format_string(
                                               "with a wait before call %" PRId64, race.rival.id)});
    explain_fault_of(search, result, &fault, (struct fault){.race = &race, .limits = limits});
}

// With a wait after each launch, a fault is met at the launch that causes it.
static bool find_in_one_pass(struct search *search, struct bisection *result)
{
    struct job serial = {.requests = &(struct request){.observer = "serial"},
                         .request_count = 1,
                         .note = "waiting after each launch"};
    struct call call;
    if (!trace_call(search->trace, search_try(search, serial), &call) ||
        !(KIND_BIT(call.api->kind) & KINDS_OF_WORK) || !measure_fault(search, result, &call, true))
        return false;
    result->failing = call.id;
    result->passing = outermost_up_to(search, call.id - 1);
    result->runs = result->failed_runs = 2;
    return true;
}

static _Noreturn void give_up_on_flaky_fault(void)
{
    die(STATUS_DIFFERENT, "the fault comes and goes too much to be pinned on one call. Try "
                          "again with --repeat 20");
}

static void explain_last_call(struct search *search, struct bisection *result, struct call call)
{
    if (api_result_is_sticky(search->code)) {
        struct assertion assertion = assertion_find(search->outcome.output, NULL);
        if (!measure_fault(search, result, &call, false)) {
            outcome_require_finished(&search->outcome, search->trace);
            if (search->outcome.fault.code && !search->obstacle.code)
                give_up_on_flaky_fault();
            if (!search->obstacle.code)
                explain_race(search, result, &call, assertion);
        }
        free(assertion.text);
    } else if (call.code) {
        result->diagnosis = diagnose_call(search->trace, &call);
    } else {
        call.code = search->code;
        result->diagnosis = (struct diagnosis){.call = call, .kind = FAILS_IN_REPLAY_ONLY};
        text_add(&result->diagnosis.message,
                 "It fails in the replay, and succeeded in the recording.");
    }
}

void bisect_run(struct search *search, struct bisection *result)
{
    *result = (struct bisection){0};
    find_recorded_fault(search);
    bool asynchronous = api_result_is_sticky(search->code);
    if (asynchronous && search->repeats <= 1 && find_in_one_pass(search, result))
        return;
    struct job whole = {.until = asynchronous ? 0 : search->call};
    int64_t failing = 0;
    bool is_expected = asynchronous && search->call && !search->replacements.count;
    int tries = (int)fmax(is_expected ? TRIES_TO_REPRODUCE : 1, search->repeats);
    for (; !failing && result->runs < tries; result->runs++) {
        failing = search_try(search, whole);
        outcome_require_finished(&search->outcome, search->trace);
    }
    if (!failing)
        return;
    result->failed_runs = 1;
    if (asynchronous)
        measure_rate(search, result, whole.until);

    struct call call;
    result->failing = narrow(search, result, failing);
    if (!trace_call(search->trace, result->failing, &call))
        return;
    // The search may have come to this call without ever ending a prefix there.
    if (call.id != whole.until && !test_prefix(search, (struct job){.until = call.id}))
        give_up_on_flaky_fault();
    explain_last_call(search, result, call);
}

void bisection_free(struct bisection *bisection)
{
    diagnosis_free(&bisection->diagnosis);
    experiment_list_free(&bisection->log);
}
