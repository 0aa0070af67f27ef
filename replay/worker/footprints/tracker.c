#include "replay/worker/footprints/tracker.h"

#include "analysis/model/snapshot/pieces.h"

enum { POOL_SHARED = 1, POOL_PRIVATE, POOL_LENT };

void tracker_start(struct tracker *tracker, struct worker *worker)
{
    tracker->worker = worker;
    tracker->blocks = trace_blocks(worker->trace, worker->job.process);
}

static struct tracked *track(struct tracker *tracker, const struct object *allocation,
                             const struct object *block)
{
    const struct object *life = block ? block : allocation;
    uint64_t key = (uint64_t)life->id << 1 | (block != NULL);
    struct tracked *buffer = map_get_pointer(&tracker->buffers, key);
    if (buffer)
        return buffer;
    buffer = allocate(sizeof *buffer);
    *buffer = (struct tracked){
        .key = key,
        .block = block ? block->id : 0,
        .allocation = allocation,
        .span = {life->value, sum(life->value, life->size)},
        .shift =
            addresses_translate(&tracker->worker->addresses, allocation, life->value) - life->value,
        .made = life->created,
        .freed = life->destroyed ? life->destroyed : allocation->destroyed,
    };
    map_set_pointer(&tracker->buffers, key, buffer);
    return buffer;
}

// A snapshot has filled those from before the trace's cut.
static void add_fresh(struct tracker *tracker, struct tracked *buffer)
{
    if (!cut_after(tracker->worker->trace, tracker->worker->job.process, buffer->made))
        PUSH(&tracker->fresh, buffer);
}

void tracker_before(struct tracker *tracker, const struct step *step)
{
    const struct plan *plan = tracker->worker->plan;
    for (; tracker->next_block < tracker->blocks.count; tracker->next_block++) {
        const struct object *block = &tracker->blocks.items[tracker->next_block];
        if (block->created >= step->now)
            return;
        const struct object *pool = memory_base(plan_memory(plan), step->now, block->value);
        if (!pool || pool->created > block->created)
            continue;
        uint64_t kind = plan_is_capturing(plan) ? POOL_PRIVATE : POOL_SHARED;
        uint64_t known = map_get(&tracker->pools, pool->id);
        map_set(&tracker->pools, pool->id, larger(kind, known));
        struct tracked *buffer = track(tracker, pool, block);
        // Between captures, a framework hands out again the blocks that hold a graph's results.
        if (kind == POOL_PRIVATE || known < POOL_PRIVATE)
            add_fresh(tracker, buffer);
    }
}

void tracker_after(struct tracker *tracker, const struct step *step)
{
    const struct call *call = &step->call;
    if (call->api->effect == EFFECT_BEGIN_CAPTURE)
        PUSH(&tracker->captures, (struct capture){.begin = call->id,
                                                  .thread = call->thread,
                                                  .stream = step_stream(step)});
    for (size_t i = tracker->captures.count; call->api->effect == EFFECT_END_CAPTURE && i-- > 0;) {
        struct capture *capture = &tracker->captures.items[i];
        if (!capture->end && capture->stream == step_stream(step))
            capture->end = call->id;
    }
    const struct object *made = call->api->kind == KIND_ALLOCATE
                                    ? memory_base(plan_memory(tracker->worker->plan), call->id + 1,
                                                  step->roles.value[ROLE_ADDRESS])
                                    : NULL;
    if (!made || made->created != call->id)
        return;
    struct tracked *buffer = track(tracker, made, NULL);
    if (made->kind == OBJECT_DEVICE || made->kind == OBJECT_POOLED)
        add_fresh(tracker, buffer);
}

struct tracked *tracker_find(struct tracker *tracker, int64_t call, uint64_t address)
{
    struct worker *worker = tracker->worker;
    const struct object *allocation = memory_base(plan_memory(worker->plan), call, address);
    if (!allocation || !map_get(&tracker->pools, allocation->id))
        return allocation ? track(tracker, allocation, NULL) : NULL;
    const struct object *block = memory_block(worker->trace, worker->job.process, call, address);
    return block && block->created >= allocation->created ? track(tracker, allocation, block)
                                                          : NULL;
}

bool tracker_recorded(struct tracker *tracker, int64_t call, uint64_t *address)
{
    struct worker *worker = tracker->worker;
    const struct memory *memory = plan_memory(worker->plan);
    const struct object *same = memory_base(memory, call, *address);
    if (same && object_is_live(same, call) && !map_get(&worker->addresses.moved, same->id))
        return true;
    const struct tracked *found = NULL;
    struct map_entry entry;
    for (size_t position = 0; map_next(&worker->addresses.moved, &position, &entry);) {
        const struct tracked *buffer = map_get_pointer(&tracker->buffers, entry.key << 1);
        if (buffer && span_holds(buffer->span, *address - buffer->shift) &&
            (!found || buffer->made > found->made))
            found = buffer;
    }
    *address -= found ? found->shift : 0;
    return found || (memory_is_near(memory, *address) &&
                     !(same && map_get(&worker->addresses.moved, same->id)));
}

const struct capture *tracker_capture(const struct tracker *tracker, const struct call *call)
{
    const struct capture *found = NULL;
    EACH (capture, &tracker->captures) {
        if (capture->begin < call->id && (!capture->end || capture->end > call->id) &&
            (!found || capture->thread == call->thread))
            found = capture;
    }
    return found;
}

bool tracker_is_private(const struct tracker *tracker, const struct tracked *buffer)
{
    return map_get(&tracker->pools, buffer->allocation->id) >= POOL_PRIVATE;
}

bool tracker_is_lent(const struct tracker *tracker, const struct tracked *buffer)
{
    return map_get(&tracker->pools, buffer->allocation->id) == POOL_LENT;
}

struct tracked *tracker_lend(struct tracker *tracker, const struct tracked *buffer, int64_t call)
{
    struct block block;
    if (!buffer->block || !object_is_live(buffer->allocation, call) ||
        !trace_block(tracker->worker->trace, buffer->block, &block))
        return NULL;
    EACH (capture, &tracker->captures) {
        if (capture->stream == block.stream && buffer->made < capture->end &&
            buffer->freed >= capture->begin)
            map_set(&tracker->pools, buffer->allocation->id, POOL_LENT);
    }
    return tracker_is_lent(tracker, buffer) ? track(tracker, buffer->allocation, NULL) : NULL;
}

const struct element_type *tracker_type(struct tracker *tracker, struct tracked *buffer)
{
    struct block block;
    if (!buffer->knows_type && buffer->block &&
        trace_block(tracker->worker->trace, buffer->block, &block))
        buffer->type = block.type;
    buffer->knows_type = true;
    return buffer->type;
}

bool tracked_is_live(const struct tracked *buffer, int64_t call)
{
    return !buffer->freed || buffer->freed >= call;
}

bool tracked_is_solid(const struct tracked *buffer)
{
    return buffer->block || buffer->allocation->kind != OBJECT_RESERVATION;
}

cJSON *tracked_describe(const struct tracked *buffer)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "key", value_from_unsigned(buffer->key));
    value_add(object, "allocation", value_from_signed(buffer->allocation->id));
    value_add(object, "block", value_from_signed(buffer->block));
    return object;
}
