// Finds what last changed some `ranges` of memory before the work named by `until`, or with its
// `after`, up to the end of that. It waits for the GPU, and reads them, after each piece of work.
//
// A range has an `address`, a `size`, and the call `from` which on it counts. With `calls`, it is
// read only around those. If it starts out as `poison`, it is changed a little until it is written,
// so that a write of the same value is seen.
//
// For each `range`, by number, it reports the `writer`: some work, or with `host` the call before
// which the host wrote it. Or else it reports the calls `after` and `before` which it changed, or
// that it is `untouched`.
#include <string.h>

#include "base/numbers.h"
#include "replay/worker/contents.h"
#include "replay/worker/observer.h"

#define PIECE (16 * MIB)

struct range_history {
    const cJSON *settings;
    uint64_t address, size;
    bool started, poisoned;
    struct digest digest;
    int64_t read_at; // a call
    cJSON *finding;
};

struct state {
    VECTOR(struct range_history) ranges;
    int64_t first_call;
};

static void start(struct observation *observation)
{
    struct state *state = observation->state;
    const cJSON *range;
    state->first_call = INT64_MAX;
    cJSON_ArrayForEach (range, value_at(observation->request.settings, "ranges")) {
        PUSH(&state->ranges, (struct range_history){.settings = range,
                                                    .address = value_number_at(range, "address"),
                                                    .size = value_number_at(range, "size")});
        state->first_call = (int64_t)smaller(state->first_call, value_number_at(range, "from"));
    }
}

// Reads the range, and returns whether it has changed.
static bool look(struct worker *worker, const struct step *step, struct range_history *range)
{
    struct digest digest = {0};
    char *bytes = reallocate(NULL, smaller(range->size, PIECE));
    bool readable = true;
    for (uint64_t done = 0, size; readable && done < range->size; done += size) {
        size = smaller(range->size - done, PIECE);
        readable = contents_read(worker, step, bytes, range->address + done, size);
        digest_extend(&digest, digest_bytes(bytes, readable ? size : 0));
    }
    free(bytes);
    bool changed = readable && range->started && !digest_equal(digest, range->digest);
    range->digest = readable ? digest : range->digest;
    range->started |= readable;
    range->read_at = step->call.id;
    return changed;
}

static void conclude(struct range_history *range, const char *key, cJSON *value)
{
    cJSON_Delete(range->finding);
    range->finding = cJSON_CreateObject();
    range->poisoned = false;
    value_add(range->finding, key, value);
}

static void poison(struct worker *worker, const struct step *step, struct range_history *range,
                   bool on)
{
    const cJSON *value = value_at(range->settings, "poison");
    uint64_t bad = value_number_at(value, "");
    uint64_t held = 0;
    uint64_t next = bad ^ on;
    if (value && range->size <= sizeof held &&
        contents_read(worker, step, &held, range->address, range->size) && held == (bad ^ !on) &&
        contents_write(worker, step, range->address, &next, range->size))
        range->poisoned = on;
}

static bool is_due(const struct range_history *range, const struct step *step)
{
    const cJSON *calls = value_at(range->settings, "calls");
    return step->call.id > (int64_t)value_number_at(range->settings, "from") &&
           (!calls || request_lists(calls, step->call.id));
}

static void catch_up(struct worker *worker, const struct step *step, struct range_history *range)
{
    int64_t earlier = range->read_at;
    if (!range->started)
        poison(worker, step, range, true);
    if (!look(worker, step, range))
        return;
    conclude(range, "after", value_from_signed(earlier));
    value_add(range->finding, "before", value_from_signed(step->call.id));
}

static void report(struct observation *observation, const struct step *step)
{
    struct state *state = observation->state;
    EACH (range, &state->ranges) {
        if (range->poisoned) {
            poison(observation->worker, step, range, false);
            conclude(range, "untouched", cJSON_CreateTrue());
        }
        cJSON *finding = range->finding ? range->finding : cJSON_CreateObject();
        value_add(finding, "range", value_from_signed(range - state->ranges.items));
        observation_report(observation, finding);
    }
    state->ranges.count = 0;
}

static bool is_at_end(const struct observation *observation, const struct step *step, bool after)
{
    const cJSON *until = value_at(observation->request.settings, "until");
    return after == !!value_number_at(until, "after") &&
           step->call.id == (int64_t)value_number_at(until, "call") &&
           step->node.number == (int)value_number_at(until, "node");
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    if (step->call.id <= state->first_call)
        return;
    bool ends = is_at_end(observation, step, false);
    bool follows_host = step_follows_host(step) && !plan_is_capturing(worker->plan);
    bool may_write = follows_host || step_is_work(worker, step);
    EACH (range, &state->ranges) {
        bool is_behind = !range->started || value_at(range->settings, "calls");
        if (is_behind && (ends || (may_write && is_due(range, step))) &&
            contents_settle(worker, step, step->outer.id - 1))
            catch_up(worker, step, range);
    }
    if (follows_host && contents_prepare(worker, step)) {
        EACH (range, &state->ranges) {
            if (!is_due(range, step) || !look(worker, step, range))
                continue;
            conclude(range, "writer", step_describe(step));
            value_add(range->finding, "host", cJSON_CreateTrue());
        }
    }
    if (ends && !worker->faulted)
        report(observation, step);
}

// A copy or a memset writes even what it does not change.
static bool covers(struct worker *worker, const struct step *step,
                   const struct range_history *range)
{
    struct call call = step->call;
    struct transfer transfer;
    if (call.api->kind == KIND_LAUNCH ||
        (step->node.number && !trace_call(worker->trace, step->node.call, &call)) ||
        !transfer_from_value(&transfer, call.api, trace_arguments(worker->trace, &call)))
        return false;
    const struct region *target = &transfer.dst.region;
    return side_is_linear(&transfer.dst) && region_span(target) == region_bytes(target) &&
           target->address < range->address + range->size &&
           range->address < target->address + region_span(target);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    if (result || step->call.id <= state->first_call || !step_is_work(worker, step))
        return;
    EACH (range, &state->ranges) {
        if (is_due(range, step) && contents_settle(worker, step, step->outer.id) &&
            (look(worker, step, range) || covers(worker, step, range)))
            conclude(range, "writer", step_describe(step));
    }
    if (is_at_end(observation, step, true) && !worker->faulted)
        report(observation, step);
}

OBSERVER(.name = "history", .state_size = sizeof(struct state), .start = start, .before = before,
         .after = after);
