#include "replay/worker/footprints/delay.h"

#include <string.h>
#include <unistd.h>

#define LARGEST_DELAYED (16 * MIB)

// The same bytes before and after some work.
struct change {
    char *before, *after;
};

// One overlap of one suspect.
struct delay {
    const cJSON *suspect, *overlap;
    off_t offset; // in the file
    size_t size;
    uint64_t address; // in this replay
    struct change earlier, later;
    bool is_shown; // the earlier work is being shown the later's bytes
};

static void list_delays(struct delays *delays, const struct observation *observation)
{
    off_t offset = 0;
    const cJSON *suspect;
    const cJSON *overlap;
    cJSON_ArrayForEach (suspect, suspects_to_try(observation)) {
        cJSON_ArrayForEach (overlap, value_at(suspect, "overlaps")) {
            size_t size =
                smaller(value_number_at(overlap, "end") - value_number_at(overlap, "first"),
                        LARGEST_DELAYED);
            PUSH(&delays->list,
                 (struct delay){
                     .suspect = suspect, .overlap = overlap, .offset = offset, .size = size});
            offset += 2 * (off_t)size;
        }
    }
    delays->is_listed = true;
}

static char *read_bytes(const struct observation *observation, struct footprint *footprint,
                        const struct delay *delay)
{
    char *bytes = allocate(delay->size);
    if (!probe_read(footprint->probe, bytes, delay->address, delay->size))
        suspect_report_untried(observation, delay->suspect);
    return bytes;
}

// Where a change took place, and `now` holds `expected`, it gets `wanted`. NULL expects anything.
static void replace(const struct delay *delay, struct change change, char *now,
                    const char *expected, const char *wanted)
{
    for (size_t i = 0; i < delay->size; i++) {
        if (change.before[i] != change.after[i] && (!expected || now[i] == expected[i]))
            now[i] = wanted[i];
    }
}

static void rewrite(const struct observation *observation, struct footprint *footprint,
                    const struct delay *delay, struct change change, const char *expected,
                    const char *wanted)
{
    char *now = read_bytes(observation, footprint, delay);
    replace(delay, change, now, expected, wanted);
    probe_write(footprint->probe, delay->address, now, delay->size);
    free(now);
}

static bool collects(const struct observation *observation)
{
    return value_number_at(observation->request.settings, "collect");
}

// Keeps the later work's change in the file, or fetches it from there.
static void exchange_change(const struct observation *observation, struct delay *delay)
{
    int file = (int)value_number_at(observation->request.settings, "file");
    char **halves[] = {&delay->later.before, &delay->later.after};
    for (size_t i = 0; i < LENGTH(halves); i++) {
        off_t offset = delay->offset + (off_t)(i * delay->size);
        *halves[i] = *halves[i] ? *halves[i] : allocate(delay->size);
        if ((collects(observation) ? pwrite(file, *halves[i], delay->size, offset)
                                   : pread(file, *halves[i], delay->size, offset)) < 0)
            suspect_report_untried(observation, delay->suspect);
    }
}

static bool locate(struct footprint *footprint, struct delay *delay, const char *path)
{
    // The later buffer may not have been made yet, so the address is taken from the trace.
    const struct tracked *buffer = suspect_buffer(footprint, value_at(delay->overlap, path));
    delay->address = buffer ? value_number_at(delay->overlap, "address") + buffer->shift : 0;
    return buffer != NULL;
}

static void keep_before_earlier(const struct observation *observation, struct footprint *footprint,
                                struct delay *delay)
{
    if (locate(footprint, delay, "earlier"))
        delay->earlier.before = read_bytes(observation, footprint, delay);
    else
        suspect_report_untried(observation, delay->suspect);
}

static void show_later(const struct observation *observation, struct footprint *footprint,
                       struct delay *delay)
{
    delay->is_shown =
        value_number_at(delay->overlap, "writes") && value_number_at(delay->overlap, "other reads");
    if (delay->is_shown) {
        exchange_change(observation, delay);
        rewrite(observation, footprint, delay, delay->later, NULL, delay->later.after);
    }
}

// What other work has overwritten since is no part of the race.
static void undo_earlier(const struct observation *observation, struct footprint *footprint,
                         struct delay *delay)
{
    char *now = read_bytes(observation, footprint, delay);
    for (size_t i = 0; i < delay->size; i++) {
        if (now[i] != delay->earlier.after[i])
            delay->earlier.before[i] = delay->earlier.after[i];
    }
    free(now);
    rewrite(observation, footprint, delay, delay->earlier, NULL, delay->earlier.before);
}

static bool is_earlier(const struct footprint *footprint, const struct delay *delay)
{
    return footprint_is(footprint, value_at(delay->suspect, "other"));
}

static bool is_later(const struct footprint *footprint, const struct delay *delay)
{
    return footprint_is(footprint, value_at(delay->suspect, "work"));
}

// Delays overlap each other, so none may take another's bytes for the work's own.
void delays_before(struct delays *delays, struct observation *observation,
                   struct footprint *footprint)
{
    if (!delays->is_listed)
        list_delays(delays, observation);
    EACH (delay, &delays->list) {
        if (collects(observation) && is_later(footprint, delay) && locate(footprint, delay, ""))
            delay->later.before = read_bytes(observation, footprint, delay);
        else if (!collects(observation) && is_earlier(footprint, delay))
            keep_before_earlier(observation, footprint, delay);
    }
    EACH (delay, &delays->list) {
        if (!delay->earlier.before)
            continue;
        if (is_earlier(footprint, delay))
            show_later(observation, footprint, delay);
        else if (delay->earlier.after && is_later(footprint, delay))
            undo_earlier(observation, footprint, delay);
    }
}

// An upload that comes late takes what the host has written since.
static void upload_other_bytes(const struct observation *observation, struct footprint *footprint,
                               const cJSON *suspect)
{
    struct worker *worker = footprint->worker;
    const cJSON *described = value_at(suspect, "target");
    const struct tracked *target = suspect_buffer(footprint, described);
    int64_t other = (int64_t)value_number_at(suspect, "other.call");
    struct payload payload;
    trace_payload(worker->trace, other,
                  other == footprint->work.at.id ? PAYLOAD_AT_CALL : PAYLOAD_UPLOAD, &payload);
    struct span span = target ? suspect_span(target, described) : (struct span){0};
    size_t size = smaller(span_size(span), LARGEST_DELAYED);
    char *bytes = allocate(size);
    if (size && trace_read_payload(worker->trace, &payload, 0, bytes, size) == size) {
        addresses_patch(&worker->addresses, plan_memory(worker->plan), other, bytes, size);
        probe_write(footprint->probe, span.start + target->shift, bytes, size);
    } else {
        suspect_report_untried(observation, suspect);
    }
    free(bytes);
}

void delays_after(struct delays *delays, struct observation *observation,
                  struct footprint *footprint)
{
    for (size_t i = delays->list.count; i-- > 0;) {
        struct delay *delay = &delays->list.items[i];
        if (delay->is_shown && is_earlier(footprint, delay))
            rewrite(observation, footprint, delay, delay->later, delay->later.after,
                    delay->earlier.before);
        else if (delay->earlier.after && is_later(footprint, delay))
            rewrite(observation, footprint, delay, delay->earlier, NULL, delay->earlier.after);
    }
    EACH (delay, &delays->list) {
        if (delay->earlier.before && is_earlier(footprint, delay))
            delay->earlier.after = read_bytes(observation, footprint, delay);
        if (!is_later(footprint, delay))
            continue;
        if (collects(observation) && delay->later.before) {
            delay->later.after = read_bytes(observation, footprint, delay);
            exchange_change(observation, delay);
        }
        char *copies[] = {delay->earlier.before, delay->earlier.after, delay->later.before,
                          delay->later.after};
        for (size_t i = 0; i < LENGTH(copies); i++)
            free(copies[i]);
        delay->earlier = delay->later = (struct change){0};
    }
    const cJSON *suspect;
    cJSON_ArrayForEach (suspect, suspects_to_try(observation)) {
        if (value_at(suspect, "pinned") && !collects(observation) &&
            footprint_is(footprint, value_at(suspect, "work")))
            upload_other_bytes(observation, footprint, suspect);
    }
}
