// Compares what the GPU wrote to host memory with the recording's hashes.
//
// It reports each differing readback that is earlier than all before, with its `call`, `address`
// and `digest`, and at the end how many were `equal`, `different` and `unchecked`, and how many of
// the last came `after zeros` had replaced an upload.
#include <stdatomic.h>
#include <string.h>

#include "replay/worker/host_memory.h"
#include "replay/worker/observer.h"

// The driver's thread makes the comparisons that wait for a stream.
struct counts {
    atomic_int_least64_t equal, different;
    atomic_int_least64_t earliest;
    int64_t asked, after_zeros;
    bool may_lack_hashes;
};

struct comparison {
    const struct observation *observation;
    struct payload payload;
    struct region region;
};

static void count(const struct observation *observation, const struct payload *payload,
                  struct digest digest)
{
    struct counts *counts = observation->state;
    if (digest_equal(digest, payload->digest)) {
        counts->equal++;
    } else if (!counts->different++ || !counts->earliest || payload->call < counts->earliest) {
        counts->earliest = payload->call;
        cJSON *finding = cJSON_CreateObject();
        value_add(finding, "call", value_from_signed(payload->call));
        value_add(finding, "address", value_from_unsigned(payload->address));
        value_add(finding, "digest", value_from_bytes(&digest, sizeof digest));
        observation_report(observation, finding);
    }
}

static void compare(void *argument)
{
    struct comparison *comparison = argument;
    count(comparison->observation, &comparison->payload, host_memory_digest(&comparison->region));
    free(comparison);
}

static void start(struct observation *observation)
{
    struct counts *counts = observation->state;
    struct trace *trace = observation->worker->trace;
    observation->worker->takes_results = true;
    // The tracer warns when it misses a download. Any other that has no hash never ran.
    string_list warnings = trace_warnings(trace);
    counts->may_lack_hashes = warnings.count && !trace_number(trace, "reduced from");
    free(warnings.items);
}

// One thread's wait can see the results of a launch that another had not come back from when the
// recording ended. No replay issues that launch.
static bool lacks_writer(struct trace *trace, const struct payload *result)
{
    id_list awaited = trace_waits(trace, result->call);
    bool found = false;
    EACH (id, &awaited) {
        struct call call;
        found |= trace_call(trace, *id, &call) &&
                 (!call.returned || !trace_outermost(trace, &call).returned);
    }
    free(awaited.items);
    return found;
}

static void take_results(struct observation *observation)
{
    struct counts *counts = observation->state;
    struct worker *worker = observation->worker;
    EACH (result, &worker->results) {
        counts->asked++;
        if (worker->data_missing)
            counts->after_zeros++;
        else if (digest_equal(result->digest, result->payload.digest) ||
                 !lacks_writer(worker->trace, &result->payload))
            count(observation, &result->payload, result->digest);
    }
    worker->results.count = 0;
}

static void check(struct observation *observation, const struct action *action)
{
    struct worker *worker = observation->worker;
    struct comparison *comparison = allocate(sizeof *comparison);
    *comparison = (struct comparison){.observation = observation,
                                      .payload = action->payload,
                                      .region = host_memory_locate(worker, action)};
    if (action->timing == TIMING_NOW)
        compare(comparison);
    else if (driver.cuLaunchHostFunc(worker_stream(worker, action->handle), compare, comparison))
        free(comparison);
}

static bool lacks_hash(const struct worker *worker, const struct step *step)
{
    struct transfer transfer;
    if (step->call.api->kind != KIND_COPY || plan_is_capturing(worker->plan) ||
        !transfer_describe(&transfer, &step->roles) || !side_is_linear(&transfer.dst) ||
        !region_bytes(&transfer.dst.region))
        return false;
    EACH (payload, &step->payloads) {
        if (payload->role == PAYLOAD_READBACK)
            return false;
    }
    const struct object *target = plan_object_at(worker->plan, transfer.dst.base);
    return target ? target->kind == OBJECT_PINNED : transfer.dst.space != SPACE_DEVICE;
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct counts *counts = observation->state;
    take_results(observation);
    if (result || step->call.code)
        return;
    counts->asked += counts->may_lack_hashes && lacks_hash(observation->worker, step);
    EACH (action, &step->actions) {
        if (action->kind != ACTION_COMPARE || action->payload.role == PAYLOAD_RESULT)
            continue;
        counts->asked++;
        if (observation->worker->data_missing)
            counts->after_zeros++;
        else if (!step->edited && action->timing != TIMING_NEVER)
            check(observation, action);
    }
}

static void finish(struct observation *observation)
{
    struct counts *counts = observation->state;
    take_results(observation);
    // What a stream never came to, or the driver refused to queue, is unchecked too.
    int64_t equal = counts->equal;
    int64_t different = counts->different;
    int64_t unchecked = counts->asked - equal - different + observation->worker->unchecked;
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "equal", value_from_signed(equal));
    value_add(finding, "different", value_from_signed(different));
    value_add(finding, "unchecked", value_from_signed(unchecked));
    value_add(finding, "after zeros", value_from_signed(counts->after_zeros));
    observation_report(observation, finding);
}

OBSERVER(.name = "readbacks", .state_size = sizeof(struct counts), .start = start, .after = after,
         .finish = finish);
