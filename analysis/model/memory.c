#include "analysis/model/memory.h"

#include <string.h>

#include "analysis/model/address_index.h"
#include "base/map.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"

#define SPAN_UNIT (32 * MIB)

struct memory {
    struct address_index allocations; // and mappings
    struct address_index reservations;
    span_list spans;
};

static void add_object(struct memory *memory, const struct object *object)
{
    struct address_index *index =
        object->kind == OBJECT_RESERVATION ? &memory->reservations : &memory->allocations;
    if (object->size)
        PUSH(&index->objects, *object);
}

static struct memory *build_indexes(struct memory *memory)
{
    address_index_build(&memory->allocations);
    address_index_build(&memory->reservations);
    memory->spans = memory_spans(memory, 0);
    return memory;
}

static void free_memory(void *memory)
{
    memory_free(memory);
}

static void free_processes(void *processes)
{
    map_free(processes, free_memory);
}

const struct memory *memory_of(struct trace *trace, int64_t process)
{
    static const struct cache_kind kind = {sizeof(struct map), free_processes};
    struct map *processes = trace_cache(trace, &kind);
    struct memory *memory = map_get_pointer(processes, process);
    if (memory)
        return memory;
    memory = allocate(sizeof *memory);
    struct cursor *cursor = trace_select_memory(trace, process);
    for (struct object object; cursor_next_object(cursor, &object);)
        add_object(memory, &object);
    cursor_close(cursor);
    map_set_pointer(processes, process, build_indexes(memory));
    return memory;
}

struct memory *memory_of_calls(struct trace *trace, const id_list *calls)
{
    struct memory *memory = allocate(sizeof *memory);
    EACH (id, calls) {
        struct call call;
        struct object object;
        trace_trim(trace);
        if (!trace_call(trace, *id, &call) || !api_role(call.api, ROLE_ADDRESS) ||
            !trace_memory_made(trace, &call, trace_role(trace, &call, ROLE_ADDRESS), &object))
            continue;
        object.destroyed = id_list_has(calls, object.destroyed) ? object.destroyed : 0;
        add_object(memory, &object);
    }
    return build_indexes(memory);
}

void memory_free(struct memory *memory)
{
    if (!memory)
        return;
    address_index_free(&memory->allocations);
    address_index_free(&memory->reservations);
    free(memory->spans.items);
    free(memory);
}

const struct object *memory_find(const struct memory *memory, int64_t call, uint64_t address)
{
    const struct object *object = address_index_find(&memory->allocations, call, address);
    const struct object *reservation = address_index_find(&memory->reservations, call, address);
    bool reserved_since =
        object && reservation && !object_is_live(object, reservation->created + 1);
    return object && !reserved_since ? object : reservation;
}

const struct object *memory_base(const struct memory *memory, int64_t call, uint64_t address)
{
    const struct object *object = memory_find(memory, call, address);
    return object && object->kind == OBJECT_MAPPING
               ? address_index_find(&memory->reservations, call, address)
               : object;
}

const struct object *memory_pointee(const struct memory *memory, int64_t call, uint64_t word)
{
    const struct object *object = memory_base(memory, call, word);
    const struct object *below = memory_base(memory, call, word - 1);
    // Freed memory that has since been allocated again holds the address only in its remains.
    bool replaced = object && below && below->created > object->created &&
                    !object_is_live(object, call) && object_holds(object, word - 1);
    return object && !replaced ? object : below;
}

static void free_index(void *index)
{
    address_index_free(index);
    free(index);
}

static void free_indexes(void *processes)
{
    map_free(processes, free_index);
}

// A long job has millions of blocks, and a plain replay needs none, so they are indexed apart.
const struct object *memory_block(struct trace *trace, int64_t process, int64_t call,
                                  uint64_t address)
{
    static const struct cache_kind kind = {sizeof(struct map), free_indexes};
    struct map *processes = trace_cache(trace, &kind);
    struct address_index *index = map_get_pointer(processes, process);
    if (!index) {
        index = allocate(sizeof *index);
        index->objects = trace_blocks(trace, process);
        address_index_build(index);
        map_set_pointer(processes, process, index);
    }
    return address_index_find(index, call, address);
}

static int compare_objects(const void *left, const void *right)
{
    const struct object *a = left;
    const struct object *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return compare_ids(&a->id, &b->id);
}

object_list memory_live(const struct memory *memory, int64_t call, uint64_t start, uint64_t size)
{
    object_list live = {0};
    address_index_add_live(&memory->allocations, call, start, size, &live);
    address_index_add_live(&memory->reservations, call, start, size, &live);
    if (!live.items)
        return live;
    qsort(live.items, live.count, sizeof *live.items, compare_objects);
    size_t kept = 1;
    EACH (object, &live) {
        if (object->id != live.items[kept - 1].id)
            live.items[kept++] = *object;
    }
    live.count = kept;
    return live;
}

static void add_spans(span_list *spans, const object_list *objects, unsigned kinds)
{
    EACH (object, objects) {
        struct span span = {round_down(object->value, SPAN_UNIT),
                            round_up(sum(object->value, object->size), SPAN_UNIT)};
        const struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
        bool repeats = last && last->start == span.start && last->end == span.end;
        if ((!kinds || kinds & KIND_BIT(object->kind)) && !repeats)
            PUSH(spans, span);
    }
}

span_list memory_spans(const struct memory *memory, unsigned kinds)
{
    span_list spans = {0};
    add_spans(&spans, &memory->allocations.objects, kinds);
    add_spans(&spans, &memory->reservations.objects, kinds);
    if (!spans.items)
        return spans;
    qsort(spans.items, spans.count, sizeof *spans.items, compare_addresses);
    size_t kept = 1;
    EACH (span, &spans) {
        struct span *last = &spans.items[kept - 1];
        if (span->start <= last->end)
            last->end = larger(last->end, span->end);
        else
            spans.items[kept++] = *span;
    }
    spans.count = kept;
    return spans;
}

static int compare_with_span(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct span *span = item;
    return (address >= span->end) - (address < span->start);
}

bool memory_is_near(const struct memory *memory, uint64_t address)
{
    return memory->spans.count && bsearch(&address, memory->spans.items, memory->spans.count,
                                          sizeof(struct span), compare_with_span);
}

struct scanner memory_scan(const struct memory *memory, const void *bytes, size_t size)
{
    const span_list *spans = &memory->spans;
    return spans->count ? scan_between(bytes, size, larger(spans->items[0].start, NEAR_NULL),
                                       spans->items[spans->count - 1].end)
                        : scan_all(bytes, 0);
}

static bool side_means_pageable(const struct transfer_side *side, uint64_t address,
                                enum object_kind freed, bool succeeded)
{
    if (address != side->base && address - side->region.address >= region_span(&side->region))
        return false;
    if (succeeded || freed == OBJECT_REGISTERED)
        return side->space == SPACE_HOST || side->space == SPACE_ANY;
    // A failure on the host's side may well come of memory that the host could use.
    return side->space == SPACE_HOST && !object_kind_is_host_visible(freed);
}

bool memory_means_pageable(const struct call *call, const cJSON *arguments, uint64_t address,
                           const struct object *freed)
{
    if (freed->kind == OBJECT_POOLED) // a pool keeps its addresses
        return false;
    struct roles roles;
    roles_from_value(&roles, call->api, arguments);
    if (call->api->kind == KIND_ALLOCATE && call->api->memory == OBJECT_REGISTERED)
        return address == roles.value[ROLE_ADDRESS];
    bool succeeded = call->returned && !call->code;
    struct transfer transfer;
    return transfer_describe(&transfer, &roles) &&
           (side_means_pageable(&transfer.src, address, freed->kind, succeeded) ||
            side_means_pageable(&transfer.dst, address, freed->kind, succeeded));
}

bool memory_at(struct trace *trace, const struct call *at, uint64_t address, struct object *object)
{
    const struct object *found = memory_find(memory_of(trace, at->process), at->id, address);
    if (!found)
        return false;
    *object = *found;
    return object_is_live(found, at->id) ||
           !memory_means_pageable(at, trace_arguments(trace, at), address, found);
}

object_list memory_live_at(struct trace *trace, const struct call *at, uint64_t start,
                           uint64_t size)
{
    return memory_live(memory_of(trace, at->process), at->id, start, size);
}

bool memory_ends_at(struct trace *trace, const struct call *at, uint64_t address)
{
    const struct object *object = memory_pointee(memory_of(trace, at->process), at->id, address);
    return object && object_is_live(object, at->id) && !object_holds(object, address);
}

int context_device(struct trace *trace, int64_t context)
{
    struct object object;
    struct call creator;
    return trace_object(trace, context, &object) && trace_call(trace, object.created, &creator)
               ? (int)trace_role(trace, &creator, ROLE_DEVICE)
               : 0;
}

// Mapped memory lies where its physical allocation does, and pool memory where its pool does. This
// gives the call that chose the place.
static struct call placing_call(struct trace *trace, const struct call *call)
{
    struct roles roles;
    struct object source;
    struct call creator;
    trace_roles(trace, call, &roles);
    enum object_kind kind = call->api->memory == OBJECT_MAPPING ? OBJECT_PHYSICAL : OBJECT_POOL;
    return roles.path[ROLE_BACKING] &&
                   trace_handle(trace, call, kind, roles.value[ROLE_BACKING], &source) &&
                   trace_call(trace, source.created, &creator)
               ? creator
               : *call;
}

int allocation_device(struct trace *trace, const struct call *call)
{
    struct call placing = placing_call(trace, call);
    struct roles roles;
    trace_roles(trace, &placing, &roles);
    return roles.path[ROLE_DEVICE] ? (int)roles.value[ROLE_DEVICE]
                                   : context_device(trace, placing.context);
}

bool allocation_is_on_host(struct trace *trace, const struct call *call)
{
    struct call placing = placing_call(trace, call);
    const struct api_role *location = api_role(placing.api, ROLE_LOCATION_TYPE);
    return object_kind_is_pinned(call->api->memory) ||
           (location &&
            strstr(value_text_at(trace_arguments(trace, &placing), location->path), "_HOST"));
}

int object_device(struct trace *trace, const struct object *object)
{
    struct call creator;
    if (object->kind == OBJECT_CONTEXT)
        return context_device(trace, object->id);
    return trace_call(trace, object->created, &creator) ? allocation_device(trace, &creator) : 0;
}

const struct device *process_device(struct trace *trace, int64_t process, int ordinal)
{
    EACH (device, trace_devices(trace)) {
        if (device->process == process && device->ordinal == ordinal)
            return device;
    }
    return NULL;
}

const struct device *call_device(struct trace *trace, const struct call *call)
{
    return process_device(trace, call->process, context_device(trace, call->context));
}
