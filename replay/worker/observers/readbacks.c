// Compares what the GPU wrote to host memory with the recording's hashes.
//
// It reports each differing readback that is earlier than all before, with its `call`, `address`
// and `digest`, and at the end how many were `equal`, `different` and `unchecked`.
#include <stdatomic.h>
#include <string.h>

#include "replay/worker/host_memory.h"
#include "replay/worker/observer.h"

// The driver's thread makes the comparisons that wait for a stream.
struct counts {
    atomic_int_least64_t equal, different, unchecked;
    atomic_int_least64_t earliest;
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
    observation->worker->takes_results = true;
}

static void take_results(struct observation *observation)
{
    struct counts *counts = observation->state;
    struct worker *worker = observation->worker;
    EACH (result, &worker->results) {
        if (worker->data_missing)
            counts->unchecked++;
        else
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

static void after(struct observation *observation, const struct step *step, int result)
{
    struct counts *counts = observation->state;
    take_results(observation);
    EACH (action, &step->actions) {
        if (action->kind != ACTION_COMPARE || action->payload.role == PAYLOAD_RESULT || result)
            continue;
        if (step->edited || observation->worker->data_missing || action->timing == TIMING_NEVER)
            counts->unchecked++;
        else
            check(observation, action);
    }
}

static void finish(struct observation *observation)
{
    struct counts *counts = observation->state;
    take_results(observation);
    counts->unchecked += observation->worker->overwritten;
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "equal", value_from_signed(counts->equal));
    value_add(finding, "different", value_from_signed(counts->different));
    value_add(finding, "unchecked", value_from_signed(counts->unchecked));
    observation_report(observation, finding);
}

OBSERVER(.name = "readbacks", .state_size = sizeof(struct counts), .start = start, .after = after,
         .finish = finish);
