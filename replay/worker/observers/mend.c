// Changes `size` bytes of memory at `address`, to see whether a fault then goes. It does one of:
//
//   `undo`    some work: puts back what they held before it
//   `upload`  some work: afterwards, writes the bytes that its source held at its call
//   `before`  some work: replaces elements of a `width`. It takes those that equal the `element` at
//             an address, or those that are at least `from` when unsigned. They become `value`, or
//             else the address of `room` zeroed bytes
//
// It reports the `count` that it replaced, of how many `elements`, and what the element `held`.
#include <string.h>

#include "base/numbers.h"
#include "replay/worker/contents.h"
#include "replay/worker/observer.h"

struct state {
    uint64_t address, size;
    char *bytes;
};

static void start(struct observation *observation)
{
    struct state *state = observation->state;
    state->address = value_number_at(observation->request.settings, "address");
    state->size = value_number_at(observation->request.settings, "size");
    state->bytes = allocate(state->size);
}

static void apply(struct observation *observation, const struct step *step, uint64_t count,
                  uint64_t held)
{
    struct state *state = observation->state;
    if (!contents_write(observation->worker, step, state->address, state->bytes, state->size))
        return;
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "count", value_from_unsigned(count));
    value_add(
        finding, "elements",
        value_from_unsigned(state->size /
                            larger(value_number_at(observation->request.settings, "width"), 1)));
    value_add(finding, "held", value_from_address(held));
    observation_report(observation, finding);
}

static void replace_elements(struct observation *observation, const struct step *step)
{
    struct state *state = observation->state;
    const cJSON *settings = observation->request.settings;
    uint64_t width = value_number_at(settings, "width");
    uint64_t room = value_number_at(settings, "room");
    CUdeviceptr value = value_number_at(settings, "value");
    if (room && (driver.cuMemAlloc(&value, room) || driver.cuMemsetD8(value, 0, room)))
        return;
    uint64_t offset = value_number_at(settings, "element") - state->address;
    uint64_t held = 0;
    memcpy(&held, state->bytes + offset, width);
    const cJSON *from = value_at(settings, "from");
    uint64_t lowest = value_number_at(from, "");
    uint64_t count = 0;
    for (offset %= width; offset + width <= state->size; offset += width) {
        uint64_t element = 0;
        memcpy(&element, state->bytes + offset, width);
        if (from ? element >= lowest : element == held) {
            memcpy(state->bytes + offset, &value, width);
            count++;
        }
    }
    apply(observation, step, count, held);
}

static bool is_named(const struct observation *observation, const struct step *step,
                     const char *key)
{
    return step_is(observation->worker, step, value_at(observation->request.settings, key));
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    bool replaces = is_named(observation, step, "before");
    if ((replaces || is_named(observation, step, "undo")) &&
        contents_prepare(observation->worker, step) &&
        contents_read(observation->worker, step, state->bytes, state->address, state->size) &&
        replaces)
        replace_elements(observation, step);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    struct payload payload;
    bool has_bytes =
        is_named(observation, step, "undo") ||
        (is_named(observation, step, "upload") &&
         trace_payload(worker->trace, step->call.id, PAYLOAD_AT_CALL, &payload) &&
         trace_read_payload(worker->trace, &payload, 0, state->bytes, state->size) == state->size);
    if (result || !has_bytes || !contents_settle(worker, step, step->outer.id))
        return;
    if (is_named(observation, step, "upload"))
        addresses_patch(&worker->addresses, plan_memory(worker->plan), step->now, state->bytes,
                        state->size);
    apply(observation, step, 1, 0);
}

OBSERVER(.name = "mend", .state_size = sizeof(struct state), .start = start, .before = before,
         .after = after);
