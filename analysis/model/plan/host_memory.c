// What the host wrote, read and waited for.
//
// The host side of a copy is written and read when its stream gets there, so it adds no waiting
// between streams. Memory that kernels reach is written before the call, after the work that the
// recording found finished.
#include <sys/mman.h>

#include "analysis/model/plan/private.h"
#include "base/numbers.h"

#define LARGEST_CLEARED (1 * GIB)
enum { LARGEST_ELEMENT = 16 }; // of an array

void host_memory_prepare(struct plan *plan, struct step *step)
{
    EACH (action, &plan->later)
        PUSH(&step->actions, *action);
    plan->later.count = 0;
}

static void use_pageable(struct plan *plan, uint64_t address, uint64_t size)
{
    if (address >= NEAR_NULL && !plan_object_at(plan, address))
        ADD_ACTION(&plan->step.actions, ACTION_USE_PAGEABLE, .region = region_of(address, size));
}

static void use_reference(const struct reference *reference, void *plan)
{
    if (!reference->handle && reference->direction & FIELD_IN)
        use_pageable(plan, reference->value, sizeof(uint64_t[2]));
}

static void use_side(struct plan *plan, const struct transfer_side *side)
{
    if (side_is_linear(side))
        use_pageable(plan, side->base,
                     sum(side->region.address - side->base, region_span(&side->region)));
}

// The rows that a payload was taken from, whatever an edit has made of the call.
static struct region recorded_region(struct plan *plan, const struct payload *payload)
{
    const struct step *step = &plan->step;
    const struct call *call = step_recorded_call(step);
    struct transfer transfer;
    struct roles roles;
    if (payload_is_pair(payload->role))
        return region_of(payload->address, payload->size / 2);
    if (payload->role > PAYLOAD_READBACK || call->api->kind != KIND_COPY ||
        call->api->flags & API_BATCH)
        return region_of(payload->address, payload->size);
    if (step->edited || step->replaced.id)
        trace_roles(plan->trace, call, &roles);
    if (!transfer_describe(&transfer, step->edited || step->replaced.id ? &roles : &step->roles))
        return region_of(payload->address, payload->size);
    return payload->role == PAYLOAD_UPLOAD ? transfer.src.region : transfer.dst.region;
}

// An action on a payload's memory. Sets `pageable` unless that is CUDA's, or registered.
static struct action locate(struct plan *plan, const struct payload *payload, bool *pageable)
{
    struct action action = {.handle = payload->role == PAYLOAD_FLAG ? 0 : step_stream(&plan->step),
                            .region = recorded_region(plan, payload),
                            .payload = *payload,
                            .timing = TIMING_IN_STREAM};
    struct region *region = &action.region;
    // The host could read it, so freed memory had become pageable.
    const struct placement *placement = placement_at(plan, region->address);
    *pageable = !placement || !placement->live;
    action.object = *pageable ? NULL : plan_object_at(plan, region->address);
    if (action.object && action.object->kind != OBJECT_RESERVATION) {
        uint64_t room = action.object->size - (region->address - action.object->value);
        if (region_span(region) > room)
            *region = region_of(region->address, room);
        if (!object_kind_is_host_visible(action.object->kind) &&
            !trace_fact(plan->trace, action.object->created, FACT_HOST_VISIBLE, &(uint64_t){0}))
            action.timing = TIMING_NEVER;
    }
    if (region->address < NEAR_NULL || !region_bytes(region))
        action.timing = TIMING_NEVER;
    return action;
}

// For a payload that comes before its call. A result is compared then.
static void add_write(struct plan *plan, struct step *step, const struct payload *payload)
{
    bool pageable;
    struct action write = locate(plan, payload, &pageable);
    write.kind = payload->role == PAYLOAD_RESULT ? ACTION_COMPARE : ACTION_WRITE;
    if (write.timing == TIMING_NEVER) {
        if (write.kind == ACTION_COMPARE) // so that it counts as unchecked
            PUSH(&step->actions, write);
        return;
    }
    bool is_copy = step->call.api->kind == KIND_COPY;
    bool is_batch = step->call.api->flags & API_BATCH;
    if (payload_is_change(payload->role)) {
        bool in_stream = payload->role == PAYLOAD_CHANGED_IN_STREAM;
        write.timing = in_stream ? TIMING_IN_STREAM : TIMING_NOW;
    } else if (is_copy && ((pageable && !is_batch) || step->call.code)) {
        write.timing = TIMING_NOW;
    } else if (is_batch || (is_copy && placement_wait_of(plan, step) == WAIT_STREAM)) {
        // The copy would wait for its stream anyway. A batch may read during the call, or after.
        if (!is_batch || !step->actions.count ||
            step->actions.items[step->actions.count - 1].kind != ACTION_WRITE)
            ADD_ACTION(&step->actions, ACTION_WAIT_FOR_STREAM, .handle = write.handle);
        write.timing = TIMING_NOW;
    } else if (payload->role == PAYLOAD_MAPPED_AFTER) {
        write.timing = TIMING_IN_HOST_NODES;
    }
    if (!write.object)
        ADD_ACTION(&step->actions, ACTION_USE_PAGEABLE,
                   .region = region_of(write.region.address, region_span(&write.region)));
    step->offers += write.timing == TIMING_IN_HOST_NODES;
    PUSH(&step->actions, write);
}

static void add_waits(struct plan *plan, struct step *step, int64_t before)
{
    bool bounded = trace_fact(plan->trace, before, FACT_WAITS_BOUNDED, &(uint64_t){0});
    id_list calls = trace_waits(plan->trace, before);
    EACH (call, &calls) {
        if (!map_get(&plan->marked, *call))
            continue;
        bool is_last = (int64_t)map_get(&plan->awaited, *call) == before;
        ADD_ACTION(&step->actions, ACTION_WAIT_FOR_MARK, .marked = *call, .bounded = bounded,
                   .is_last = is_last);
        if (is_last)
            map_remove(&plan->marked, *call);
    }
    free(calls.items);
}

void host_memory_await(struct plan *plan, struct step *step)
{
    // The work that is waited for may itself be waiting for a flag.
    EACH (payload, &step->payloads) {
        if (payload->role == PAYLOAD_FLAG)
            add_write(plan, step, payload);
    }
    while (plan->marked.count && plan->next_wait && plan->next_wait <= step->now) {
        add_waits(plan, step, plan->next_wait);
        plan->next_wait = trace_next_wait(plan->trace, plan->next_wait);
    }
}

bool host_memory_is_awaited(const struct plan *plan, const struct step *step)
{
    return plan->awaited.count && map_get(&plan->awaited, step_recorded_call(step)->id);
}

// An edit can make a copy read more than was recorded.
static void clear_unrecorded(struct plan *plan, struct step *step,
                             const struct transfer_side *source)
{
    uint64_t span = region_span(&source->region);
    uint64_t recorded = 0;
    EACH (payload, &step->payloads) {
        bool pageable;
        struct action write = locate(plan, payload, &pageable);
        if (payload->role != PAYLOAD_READBACK && !payload_is_change(payload->role) &&
            payload->address == source->region.address && write.timing != TIMING_NEVER)
            recorded += region_span(&write.region);
    }
    if (source->space == SPACE_HOST && recorded < span)
        ADD_ACTION(&step->actions, ACTION_LACK_DATA);
    if (side_is_linear(source) && source->base >= NEAR_NULL &&
        !plan_object_at(plan, source->base) &&
        sum(source->region.address - source->base, span) <= LARGEST_CLEARED)
        ADD_ACTION(&step->actions, ACTION_CLEAR, .region = region_of(source->region.address, span));
}

static void use_operand(struct plan *plan, const cJSON *copy, const char *side, const char *other)
{
    const cJSON *rows = value_at(value_at(copy, side), "op.ptr");
    // With an array, the extent counts its elements.
    uint64_t element = value_at(value_at(copy, other), "op.array") ? LARGEST_ELEMENT : 1;
    uint64_t pitch =
        larger(value_number_at(rows, "rowLength"), value_number_at(copy, "extent.width"));
    uint64_t height =
        larger(value_number_at(rows, "layerHeight"), value_number_at(copy, "extent.height"));
    use_pageable(
        plan, value_number_at(rows, "ptr"),
        product(product(element, pitch), product(height, value_number_at(copy, "extent.depth"))));
}

static void use_batch(struct plan *plan, const struct step *step)
{
    static const char *const sides[] = {"dsts", "srcs"};
    for (size_t i = 0; i < LENGTH(sides); i++) {
        const cJSON *size = cJSON_GetArrayItem(value_at(step->arguments, "sizes"), 0);
        const cJSON *address = cJSON_GetArrayItem(value_at(step->arguments, sides[i]), 0);
        for (; size && address; size = size->next, address = address->next)
            use_pageable(plan, value_number_at(address, ""), value_number_at(size, ""));
    }
    const cJSON *copy;
    cJSON_ArrayForEach (copy, value_at(step->arguments, "opList")) {
        use_operand(plan, copy, "src", "dst");
        use_operand(plan, copy, "dst", "src");
    }
}

// The part of a range that the program could not write to, when it failed to register it.
static bool find_protected(struct plan *plan, const struct step *step, struct action *action)
{
    const struct call *call = step_recorded_call(step);
    uint64_t writable;
    uint64_t protection;
    if (call->api->memory != OBJECT_REGISTERED || !call->code ||
        !trace_fact(plan->trace, call->id, FACT_WRITABLE_BYTES, &writable) ||
        !trace_fact(plan->trace, call->id, FACT_PROTECTION, &protection))
        return false;
    struct roles roles;
    trace_roles(plan->trace, call, &roles);
    uint64_t address = sum(roles.value[ROLE_ADDRESS], writable);
    uint64_t size = smaller(roles.value[ROLE_SIZE] - writable, LARGEST_CLEARED);
    *action = (struct action){.kind = ACTION_PROTECT,
                              .region = region_of(address, size),
                              .protection = (int)(protection & PROT_READ)};
    return address >= NEAR_NULL && !plan_object_at(plan, address);
}

void host_memory_issue(struct plan *plan, struct step *step)
{
    const struct roles *roles = &step->roles;
    struct transfer transfer;
    if (step->call.api->memory == OBJECT_REGISTERED)
        use_pageable(plan, roles->value[ROLE_ADDRESS], roles->value[ROLE_SIZE]);
    struct action protect;
    if (find_protected(plan, step, &protect)) {
        use_pageable(plan, protect.region.address, protect.region.width);
        PUSH(&step->actions, protect);
    }
    if (step->call.api->flags & API_BATCH)
        use_batch(plan, step);
    if (roles->path[ROLE_WIDTH] && transfer_describe(&transfer, roles)) {
        use_side(plan, &transfer.src);
        use_side(plan, &transfer.dst);
        if (roles->path[ROLE_SYMBOL])
            use_pageable(plan, roles->value[ROLE_SYMBOL], sizeof(uint64_t));
        if (step->edited)
            clear_unrecorded(plan, step, &transfer.src);
    } else if (step->call.api->kind != KIND_LAUNCH) {
        value_each_reference(step->call.api, step->arguments, use_reference, plan);
    }
    EACH (payload, &step->payloads) {
        if (payload->role != PAYLOAD_READBACK && payload->role != PAYLOAD_FLAG &&
            payload->role < PAYLOAD_IMAGE)
            add_write(plan, step, payload);
    }
}

static void add_comparison(struct plan *plan, struct step *step, const struct payload *payload)
{
    bool pageable;
    struct action compare = locate(plan, payload, &pageable);
    compare.kind = ACTION_COMPARE;
    if (compare.timing != TIMING_NEVER && step->call.api->kind == KIND_COPY &&
        !(step->call.api->flags & API_BATCH) &&
        (pageable || placement_wait_of(plan, step) == WAIT_STREAM))
        compare.timing = TIMING_NOW;
    if (compare.timing != TIMING_NEVER && !compare.object)
        ADD_ACTION(&step->actions, ACTION_USE_PAGEABLE,
                   .region = region_of(compare.region.address, region_span(&compare.region)));
    PUSH(&step->actions, compare);
}

// A large copy's pageable memory would otherwise stay with the replay for good.
static void discard_later(struct plan *plan, const struct payload *payload)
{
    if (payload->size < PAGE_BYTES)
        return;
    object_list live = memory_live(plan->memory, plan->step.now, payload->address, payload->size);
    if (!live.count)
        ADD_ACTION(&plan->later, ACTION_DISCARD,
                   .region = region_of(payload->address, payload->size));
    free(live.items);
}

void host_memory_follow(struct plan *plan, struct step *step, int result)
{
    const struct call *call = &step->call;
    struct action protect;
    if (find_protected(plan, step, &protect)) {
        protect.protection = PROT_READ | PROT_WRITE;
        PUSH(&plan->later, protect);
    }
    if (result)
        return;
    for (size_t i = 0; i < step->offers; i++)
        ADD_ACTION(&step->actions, ACTION_WITHDRAW, .handle = step_stream(step));
    EACH (payload, &step->payloads) {
        if (payload->role == PAYLOAD_READBACK)
            add_comparison(plan, step, payload);
        if (call->api->kind == KIND_COPY && !(call->api->flags & API_BATCH) &&
            !payload_is_change(payload->role))
            discard_later(plan, payload);
    }
    if (!host_memory_is_awaited(plan, step))
        return;
    int64_t id = step_recorded_call(step)->id;
    if (!plan->marked.count)
        plan->next_wait = trace_next_wait(plan->trace, id);
    map_set(&plan->marked, id, true);
    ADD_ACTION(&step->actions, ACTION_MARK, .handle = step_stream(step), .marked = id);
}
