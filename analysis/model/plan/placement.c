// Where memory lies in a replay, and when a call needs twins.
#include "analysis/model/graphs.h"
#include "analysis/model/plan/private.h"
#include "base/numbers.h"

// Other memory comes from the program's own calls, wherever the driver puts it.
#define PLACED_KINDS                                                                               \
    (KIND_BIT(OBJECT_DEVICE) | KIND_BIT(OBJECT_PINNED) | KIND_BIT(OBJECT_RESERVATION))

// With no context left there is none to make a twin in, and the driver knows no such address.
static bool is_forgotten(const struct plan *plan, const struct placement *freed)
{
    return freed->placed && freed->object->kind != OBJECT_RESERVATION && !plan->contexts.count;
}

struct placement *placement_at(const struct plan *plan, uint64_t address)
{
    const struct step *step = &plan->step;
    const struct object *object = memory_base(plan->memory, step->now, address);
    struct placement *placement = object ? map_get_pointer(&plan->placements, object->id) : NULL;
    bool reused = placement && !placement->live && step->issued &&
                  (is_forgotten(plan, placement) ||
                   memory_means_pageable(&step->call, step->arguments, address, object));
    return reused ? NULL : placement;
}

const struct object *plan_object_at(const struct plan *plan, uint64_t address)
{
    const struct placement *placement = placement_at(plan, address);
    return placement && placement->object->kind != OBJECT_REGISTERED ? placement->object : NULL;
}

static enum object_kind kind_at(const void *plan, uint64_t address)
{
    const struct placement *placement = placement_at(plan, address);
    return placement ? placement->object->kind : OBJECT_NONE;
}

enum wait_target placement_wait_of(const struct plan *plan, const struct step *step)
{
    return order_wait_of(step->call.api, &step->roles, (struct memory_kinds){kind_at, plan});
}

// The driver's own reservations must not come first, so this precedes every context.
void placement_reserve(struct plan *plan, struct step *step)
{
    if (plan->reserved || !plan->options.keep_addresses || step->call.api->effect == EFFECT_INIT)
        return;
    plan->reserved = true;
    span_list spans = memory_spans(plan->memory, PLACED_KINDS);
    EACH (span, &spans)
        ADD_ACTION(&step->actions, ACTION_RESERVE,
                   .region = region_of(span->start, span->end - span->start));
    free(spans.items);
}

static bool places_memory(const struct plan *plan, const struct step *step)
{
    const struct api *api = step->call.api;
    return plan->options.keep_addresses && api->kind == KIND_ALLOCATE &&
           KIND_BIT(api->memory) & PLACED_KINDS && !step->call.code && !step->edited;
}

static struct placement *freed_by(const struct plan *plan, const struct step *step)
{
    const struct api *api = step->call.api;
    return api->kind == KIND_FREE && api->memory != OBJECT_MAPPING
               ? placement_at(plan, step->roles.value[ROLE_ADDRESS])
               : NULL;
}

static bool is_out_of_bounds(const struct plan *plan, const struct transfer_side *side)
{
    const struct placement *placement =
        side_is_linear(side) ? placement_at(plan, side->base) : NULL;
    return placement && placement->placed &&
           (!placement->live || sum(side->region.address - placement->range.start,
                                    region_span(&side->region)) > placement->range.size);
}

static bool needs_twins(const struct plan *plan, const struct step *step)
{
    const struct api *api = step->call.api;
    struct transfer transfer;
    if (step->call.code || api->flags & API_TWIN)
        return true;
    // A twin that succeeded would stay in the graph.
    if (api->kind == KIND_NODE ||
        (plan->captures && graph_capturing(plan->trace, step_recorded_call(step))))
        return false;
    return step->edited ||
           ((api->kind == KIND_COPY || api->kind == KIND_MEMSET) &&
            transfer_describe(&transfer, &step->roles) &&
            (is_out_of_bounds(plan, &transfer.src) || is_out_of_bounds(plan, &transfer.dst)));
}

static bool has_mappings(const struct plan *plan, const struct object *reservation)
{
    bool found = false;
    object_list live =
        memory_live(plan->memory, plan->step.now, reservation->value, reservation->size);
    EACH (object, &live)
        found |= object->kind == OBJECT_MAPPING && map_get(&plan->mappings, object->created);
    free(live.items);
    return found;
}

// The object's own, or else the current one, unless that has ended too, as after a reset.
static uint64_t context_for_twin(const struct plan *plan, const struct object *object)
{
    const struct used_context *home = contexts_find(plan, object->context);
    if (home)
        return home->handle;
    EACH (context, &plan->contexts) {
        if (context->handle == plan->step.context)
            return context->handle;
    }
    return plan->contexts.count ? plan->contexts.items[0].handle : plan->step.context;
}

static void add_twin(struct plan *plan, const struct placement *placement)
{
    struct step *step = &plan->step;
    const struct object *object = placement->object;
    EACH (twin, &step->twins) {
        if (twin->object == object)
            return;
    }
    PUSH(&step->twins,
         (struct twin){.object = object,
                       .context = context_for_twin(plan, object),
                       .device = object_device(plan->trace, object),
                       .live = placement->live,
                       .mapped = object->kind == OBJECT_RESERVATION && has_mappings(plan, object)});
}

static void consider_twin(const struct reference *reference, void *context)
{
    struct plan *plan = context;
    const struct step *step = &plan->step;
    const struct placement *placement = reference->handle || !(reference->direction & FIELD_IN)
                                            ? NULL
                                            : placement_at(plan, reference->value);
    if (!placement || !placement->placed)
        return;
    // The program's own mappings are real. Only the bounds of their reservation are missing.
    bool inside = sum(reference->value - placement->range.start, step->roles.value[ROLE_SIZE]) <=
                  placement->range.size;
    if (placement->object->kind != OBJECT_RESERVATION || !placement->live || !inside ||
        step->call.api->memory == OBJECT_RESERVATION)
        add_twin(plan, placement);
}

void placement_issue(struct plan *plan, struct step *step)
{
    if (places_memory(plan, step))
        return;
    if (plan->options.keep_addresses && needs_twins(plan, step))
        value_each_reference(step->call.api, step->arguments, consider_twin, plan);
    if (step->twins.count)
        ADD_ACTION(&step->actions, ACTION_TRY);
    const struct placement *freed = freed_by(plan, step);
    bool settled = step->twins.count && step->call.api->flags & API_TWIN;
    if (!settled && !(freed && freed->placed))
        ADD_ACTION(&step->actions, ACTION_ISSUE);
}

static void end(struct plan *plan, struct placement *placement)
{
    if (placement->live && placement->placed) {
        ranges_remove(&plan->placed, &placement->range);
        if (placement->object->kind != OBJECT_RESERVATION)
            pages_release(&plan->pages, placement->range);
    }
    placement->live = false;
}

// Pinned memory is open to every device, also to one that the program turns to later.
static uint64_t devices_in_use(struct plan *plan)
{
    if (plan->devices)
        return plan->devices;
    struct cursor *cursor = trace_select_kind(plan->trace, plan->options.process, OBJECT_CONTEXT);
    for (struct object context; cursor_next_object(cursor, &context);) {
        if (plan_selects(plan, context.created))
            plan->devices |= device_bit(context_device(plan->trace, context.id));
    }
    cursor_close(cursor);
    return plan->devices;
}

static void place(struct plan *plan, struct step *step, struct placement *placement)
{
    // Where calls are left out, the free of what lay here may be among them.
    struct range range = placement->range;
    for (struct range *old; (old = ranges_first(&plan->placed, range.start, range.size));)
        end(plan, (struct placement *)old);
    placement->placed = true;
    ranges_add(&plan->placed, &placement->range);
    const struct object *object = placement->object;
    ADD_ACTION(&step->actions, ACTION_PLACE, .object = object);
    if (object->kind == OBJECT_RESERVATION)
        return;
    const struct used_context *home = contexts_find(plan, object->context);
    struct action map = {.kind = ACTION_MAP,
                         .object = object,
                         .device = home ? home->device : object_device(plan->trace, object)};
    if (object->kind == OBJECT_PINNED)
        map.host_users = devices_in_use(plan) | device_bit(map.device);
    pages_use(&plan->pages, range, map, &step->actions);
}

static void follow_allocation(struct plan *plan, struct step *step)
{
    const struct object *object = memory_base(plan->memory, step_recorded_call(step)->id + 1,
                                              step->roles.value[ROLE_ADDRESS]);
    // A global that is looked up again is the same object.
    if (!object || map_get(&plan->placements, object->id))
        return;
    struct placement *placement = allocate(sizeof *placement);
    *placement = (struct placement){{object->value, object->size}, object, .live = true};
    map_set_pointer(&plan->placements, object->id, placement);
    if (places_memory(plan, step))
        place(plan, step, placement);
    else
        ADD_ACTION(&step->actions, ACTION_ADOPT, .object = object);
}

static void follow_free(struct plan *plan, struct step *step, struct placement *freed)
{
    end(plan, freed);
    // A free waits for the GPU, but a wait would break a capture. The pages then go with the next
    // free.
    if (!freed->placed || plan->captures || freed->object->kind == OBJECT_RESERVATION)
        return;
    if (step->context)
        ADD_ACTION(&step->actions, ACTION_SYNCHRONIZE);
    pages_unmap_idle(&plan->pages, &step->actions);
}

// Mapped pages would outlive their context.
static void follow_teardown(struct plan *plan, struct step *step)
{
    bool ends_context = false;
    EACH (context, &plan->contexts)
        ends_context |= call_spans(&step->call, context->destroyed);
    if (!ends_context)
        return;
    object_list live = memory_live(plan->memory, step->now, 0, UINT64_MAX);
    EACH (object, &live) {
        struct placement *placement = map_get_pointer(&plan->placements, object->id);
        if (placement && call_spans(&step->call, object->destroyed))
            end(plan, placement);
    }
    free(live.items);
    pages_unmap_idle(&plan->pages, &step->actions);
}

void placement_follow(struct plan *plan, struct step *step)
{
    const struct api *api = step->call.api;
    struct placement *freed = freed_by(plan, step);
    bool allocates = api->kind == KIND_ALLOCATE
                         ? api->memory != OBJECT_MAPPING
                         : api->kind == KIND_NODE && step->roles.path[ROLE_ADDRESS];
    if (api->kind == KIND_ALLOCATE && api->memory == OBJECT_MAPPING)
        map_set(&plan->mappings, step->call.id, true);
    if (allocates)
        follow_allocation(plan, step);
    else if (freed)
        follow_free(plan, step, freed);
    else if (api->kind == KIND_TEARDOWN)
        follow_teardown(plan, step);
}
