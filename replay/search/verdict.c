#include "replay/search/verdict.h"

#include "analysis/model/accesses.h"
#include "analysis/model/graphs.h"
#include "schema/api/transfer.h"

enum { RECHECKS = 2, WRITERS_NAMED = 3 };

static bool fault_is_recorded(struct trace *trace, const struct job *job, int code)
{
    struct call reported;
    return failures_find_fault(trace, job->process, &reported) &&
           api_results_are_one_fault(reported.code, code);
}

// The first failure that the recording lacks, or else the one that explain names, if the replay met
// it.
static void choose_failure(struct trace *trace, const struct job *job,
                           const struct outcome *outcome, struct replay_verdict *verdict)
{
    struct failures failures = failures_survey(trace, job->process);
    struct diagnosis expected = diagnose_process(trace, &failures);
    bool expected_met = api_result_is_sticky(expected.call.code)
                            ? outcome->fault.code
                            : outcome_code(outcome, expected.call.id);
    for (size_t i = 0; i < outcome->met.count && !verdict->failure.id; i++) {
        struct met_failure met = outcome->met.items[i];
        struct call call;
        if (!trace_call(trace, met.call, &call))
            continue;
        bool sticky = api_result_is_sticky(met.code);
        bool recorded = sticky ? fault_is_recorded(trace, job, met.code)
                               : call.code && failure_origin(trace, &call).code == met.code;
        bool set_aside = recorded && !sticky &&
                         (failure_judge(trace, &call) != VERDICT_UNHANDLED ||
                          (expected_met && call.id == expected.caused_by));
        if (set_aside)
            continue;
        call.code = met.code;
        verdict->failure = call;
        verdict->reproduced = recorded;
    }
    diagnosis_free(&expected);
    failures_free(&failures);
}

const struct request compare_readbacks = {.observer = "readbacks"};

struct readbacks replay_readbacks(const struct outcome *outcome)
{
    struct readbacks readbacks = {0};
    EACH_FINDING (finding, outcome, compare_readbacks.observer) {
        int64_t call = (int64_t)value_number_at(finding, "call");
        if (call && (!readbacks.first_call || call < readbacks.first_call)) {
            readbacks.first_call = call;
            readbacks.first_address = value_number_at(finding, "address");
            value_read_bytes(value_at(finding, "digest"), &readbacks.first_digest,
                             sizeof readbacks.first_digest);
        }
        readbacks.equal += (int64_t)value_number_at(finding, "equal");
        readbacks.different += (int64_t)value_number_at(finding, "different");
        readbacks.unchecked += (int64_t)value_number_at(finding, "unchecked");
    }
    return readbacks;
}

struct replay_verdict replay_judge(struct trace *trace, const struct job *job,
                                   const struct outcome *outcome)
{
    struct replay_verdict verdict = {0};
    int64_t different = replay_readbacks(outcome).different;
    choose_failure(trace, job, outcome, &verdict);
    bool new_fault = outcome->fault.code && !fault_is_recorded(trace, job, outcome->fault.code);
    verdict.matched = outcome->progress.ending == ENDING_FINISHED &&
                      !outcome->progress.differing_results && !different && !new_fault;
    return verdict;
}

enum readback_cause replay_recheck(struct trace *trace, const struct job *job,
                                   const struct outcome *outcome)
{
    struct call readback;
    struct readbacks first = replay_readbacks(outcome);
    struct job again = *job;
    again.quiet = true;
    again.until = trace_call(trace, first.first_call, &readback)
                      ? trace_outermost(trace, &readback).id
                      : job->until;
    for (int i = 0; i < RECHECKS; i++) {
        struct outcome repeat = {0};
        trial_run(trace, &again, &repeat);
        struct readbacks second = replay_readbacks(&repeat);
        outcome_free(&repeat);
        if (second.first_call != first.first_call ||
            !digest_equal(second.first_digest, first.first_digest))
            return READBACK_NONDETERMINISTIC;
    }
    return READBACK_DIVERGED;
}

static bool copies_to(struct trace *trace, const struct call *call, uint64_t address,
                      struct region *source)
{
    struct roles roles;
    struct transfer transfer;
    trace_roles(trace, call, &roles);
    if (!transfer_describe(&transfer, &roles) || transfer.src.space == SPACE_NONE ||
        address - transfer.dst.region.address >= region_span(&transfer.dst.region))
        return false;
    *source = transfer.src.region;
    return true;
}

static bool points_into(struct trace *trace, const struct call *kernel, const struct call *at,
                        uint64_t address)
{
    pointer_list pointers = accesses_of_parameters(trace, kernel, at);
    bool found = false;
    EACH (pointer, &pointers)
        found |= pointer->state == POINTER_LIVE && object_holds(&pointer->object, address);
    free(pointers.items);
    return found;
}

// From its last node to its first, and through a copy to that copy's source.
static void add_writers_in_graph(struct trace *trace, const struct call *launch, uint64_t address,
                                 id_list *writers)
{
    call_list contents = graph_contents(trace, launch);
    size_t before = writers->count;
    struct region source;
    for (size_t i = contents.count; i-- > 0 && writers->count < WRITERS_NAMED;) {
        const struct call *node = &contents.items[i];
        if (node->kernel && points_into(trace, node, launch, address))
            PUSH(writers, node->id);
        else if (writers->count == before && copies_to(trace, node, address, &source))
            address = source.address;
    }
    if (writers->count == before)
        PUSH(writers, launch->id);
    free(contents.items);
}

id_list replay_readback_writers(struct trace *trace, const struct readbacks *readbacks)
{
    uint64_t address = readbacks->first_address;
    struct call call;
    struct region source;
    id_list writers = {0};
    if (!trace_call(trace, readbacks->first_call, &call))
        return writers;
    if (copies_to(trace, &call, address, &source))
        return accesses_find_writers(trace, &call, source.address, region_span(&source),
                                     WRITERS_NAMED);
    if (call.api->kind == KIND_GRAPH_LAUNCH)
        add_writers_in_graph(trace, &call, address, &writers);
    // A result is compared at the call that waited for its writers.
    id_list awaited = trace_waits(trace, call.id);
    for (size_t i = awaited.count; i-- > 0 && writers.count < WRITERS_NAMED;) {
        struct call work;
        if (!trace_call(trace, awaited.items[i], &work))
            continue;
        if (work.api->kind == KIND_GRAPH_LAUNCH)
            add_writers_in_graph(trace, &work, address, &writers);
        else if (work.api->kind == KIND_LAUNCH || copies_to(trace, &work, address, &source))
            PUSH(&writers, work.id);
    }
    free(awaited.items);
    return writers.count ? writers : accesses_find_writers(trace, &call, address, 1, WRITERS_NAMED);
}
