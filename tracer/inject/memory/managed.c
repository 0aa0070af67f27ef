#include "tracer/inject/memory/managed.h"

#include <cupti.h>

#include "schema/api/native.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/peek.h"

#define BLOCK (2 * MIB)
#define LONGEST_HOLD (100 * MILLISECOND)

#if CUDA_VERSION >= 13000
static void find_in_batch(struct traced_thread *thread, const cuMemPrefetchBatchAsync_params *batch,
                          struct touches *found)
{
    struct touch touch = {.writes = false};
    for (size_t i = 0; i < batch->count; i++) {
        if (!peek(&touch.address, (uintptr_t)batch->dptrs + i * sizeof touch.address,
                  sizeof touch.address) ||
            !peek(&touch.size, (uintptr_t)batch->sizes + i * sizeof touch.size, sizeof touch.size))
            return;
        mapped_add_touch(thread, found, touch);
    }
}
#endif

void managed_find_prefetched(struct traced_thread *thread, const struct api *api,
                             const void *parameters, struct touches *found)
{
#if CUDA_VERSION >= 13000
    if (api_is(api, "cuMemPrefetchBatchAsync")) {
        find_in_batch(thread, parameters, found);
        return;
    }
#endif
    mapped_add_touch(thread, found,
                     (struct touch){native_role(api, ROLE_ADDRESS, parameters, peek),
                                    native_role(api, ROLE_SIZE, parameters, peek),
                                    .writes = false});
}

// Returns false if no touch is left.
static bool enter_next_blocks(struct neighbours *neighbours)
{
    while (neighbours->next_touch < neighbours->touches->count) {
        const struct allocation *touched =
            mapped_find(neighbours->touches->items[neighbours->next_touch++].address);
        if (!touched || touched->source != FROM_MANAGED ||
            (touched->range.start >= neighbours->blocks.start &&
             touched->range.end <= neighbours->blocks.end))
            continue;
        neighbours->blocks = (struct extent){round_down(touched->range.start, BLOCK),
                                             round_up(touched->range.end, BLOCK)};
        neighbours->position = mapped_position(neighbours->blocks.start);
        return true;
    }
    return false;
}

struct allocation *managed_next_neighbour(struct neighbours *neighbours)
{
    do {
        struct allocation *allocation;
        while ((allocation = mapped_next(&neighbours->position)) &&
               allocation->range.start < neighbours->blocks.end) {
            if (allocation->source == FROM_MANAGED)
                return allocation;
        }
    } while (enter_next_blocks(neighbours));
    return NULL;
}

static bool touches_any(const struct touches *touches)
{
    mapped_lock();
    bool found = enter_next_blocks(&(struct neighbours){.touches = touches});
    mapped_unlock();
    return found;
}

void managed_let_finish(const struct touches *touches, uint64_t token)
{
    // Behind work that has outlasted one wait, others would be in vain.
    static atomic_uint_least64_t outlasted;
    if (!touches_any(touches))
        return;
    if (!outlasted || marks_passed(outlasted))
        marks_await(token, LONGEST_HOLD);
    if (marks_passed(token))
        return;
    outlasted = token;
    struct neighbours neighbours = {.touches = touches};
    mapped_lock();
    for (struct allocation *allocation; (allocation = managed_next_neighbour(&neighbours));)
        allocation->overlapped = true;
    mapped_unlock();
}
