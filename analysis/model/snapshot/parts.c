#include "analysis/model/snapshot/parts.h"

#include <cuda.h>
#include <string.h>

#include "analysis/model/memory.h"
#include "analysis/model/snapshot/variables.h"
#include "base/span.h"

struct lister {
    struct trace *trace;
    const struct set_up *set_up;
    object_list live, contexts;
    block_list blocks;
    struct map divided; // the allocations of a framework
    struct map named;   // the variables that are listed, by module, context and name
    struct parts parts;
};

// Memory of a pool or a mapping belongs to no context, and any on its device reaches it.
static const struct object *context_for(const struct lister *lister, const struct object *object,
                                        const struct call *creator)
{
    const struct object *found = NULL;
    int device = object->context ? 0 : object_device(lister->trace, object);
    EACH (context, &lister->contexts) {
        if (context->id == object->context)
            return context;
        bool is_near = !object->context && context_device(lister->trace, context->id) == device;
        if (!found || (is_near && found->id != creator->context))
            found = context;
    }
    return found;
}

static void add_part(struct lister *lister, const struct object *context, struct snapshot_part part)
{
    if (!context)
        return;
    part.context = context->id;
    part.context_handle = context->value;
    PUSH(&lister->parts.list, part);
}

static void add_gap(struct lister *lister, const char *gap)
{
    EACH (known, &lister->parts.gaps) {
        if (*known == gap)
            return;
    }
    PUSH(&lister->parts.gaps, gap);
}

static size_t first_block_after(const block_list *blocks, uint64_t address)
{
    size_t low = 0;
    for (size_t high = blocks->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sum(blocks->items[middle].address, blocks->items[middle].size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A graph goes on using blocks that its framework counts as free, so its memory is kept whole.
static void add_memory(struct lister *lister, const struct object *object,
                       const struct call *creator)
{
    struct trace *trace = lister->trace;
    const struct object *base =
        memory_base(memory_of(trace, object->process), lister->set_up->cut.before, object->value);
    const struct object *context = context_for(lister, object, creator);
    base = base ? base : object;
    if (object->kind == OBJECT_REGISTERED &&
        value_number_at(trace_arguments(trace, creator), "Flags") & CU_MEMHOSTREGISTER_IOMEMORY)
        return;
    struct snapshot_part part = {
        .kind = object_kind_is_pinned(object->kind) ? PART_HOST_MEMORY : PART_MEMORY,
        .may_be_absent = object->kind == OBJECT_MAPPING || object->kind == OBJECT_REGISTERED,
        .object = object->id,
        .buffer = base->value,
        .address = object->value,
        .size = object->size};
    if (!map_get(&lister->divided, base->id) ||
        map_get(&lister->set_up->graph_memory, object->id)) {
        add_part(lister, context, part);
        return;
    }
    struct span whole = {object->value, sum(object->value, object->size)};
    for (size_t i = first_block_after(&lister->blocks, whole.start);
         i < lister->blocks.count && lister->blocks.items[i].address < whole.end; i++) {
        const struct block *block = &lister->blocks.items[i];
        struct span both =
            span_overlap(whole, (struct span){block->address, sum(block->address, block->size)});
        part.buffer = block->address;
        part.address = both.start;
        part.size = span_size(both);
        add_part(lister, context, part);
    }
}

static bool is_new_variable(struct lister *lister, int64_t module, int64_t context,
                            const char *name)
{
    const int64_t place[] = {module, context};
    uint64_t key = hash_bytes(name, strlen(name), hash_bytes(place, sizeof place, 0));
    bool is_new = !map_get(&lister->named, key);
    map_set(&lister->named, key, true);
    return is_new;
}

static enum part_kind kind_of_variables(const struct call *load)
{
    return load->api->flags & API_CONTEXTLESS ? PART_LIBRARY_VARIABLE : PART_MODULE_VARIABLE;
}

// Only a module whose kernels the program has asked for can have changed them.
static void add_variables(struct lister *lister, const struct object *function,
                          const struct call *creator)
{
    struct object module = trace_root_owner(lister->trace, *function);
    const struct object *context = context_for(lister, function, creator);
    struct call load;
    if (module.kind != OBJECT_MODULE || !context ||
        !is_new_variable(lister, module.id, context->id, "") ||
        !trace_call(lister->trace, module.created, &load) || load.api->kind != KIND_LOAD)
        return;
    const struct variables *variables = variables_of(lister->trace, &load);
    if (!variables->is_known)
        add_gap(lister, "a snapshot lacks the variables of a module whose image could not be "
                        "read, so a replay may differ");
    if (variables->uses_heap)
        add_gap(lister, "a snapshot lacks the device heap, so a replay differs if a kernel uses "
                        "what an earlier one got from malloc()");
    EACH (name, &variables->names) {
        struct snapshot_part part = {.kind = kind_of_variables(&load),
                                     .may_be_absent = true,
                                     .object = module.id,
                                     .handle = module.value};
        if (snprintf(part.name, sizeof part.name, "%s", *name) >= (int)sizeof part.name)
            add_gap(lister, UNREAD_PART_WARNING);
        else if (is_new_variable(lister, module.id, context->id, *name))
            add_part(lister, context, part);
    }
}

struct release {
    uint64_t address;
    bool found;
};

static void note_release(const struct reference *reference, void *context)
{
    struct release *release = context;
    release->found |= reference->direction == FIELD_IN && reference->value == release->address &&
                      strcmp(reference->name, "dptr") == 0;
}

// Only a launch allocates such memory, and a cut keeps none.
static bool outlives_launch(const struct lister *lister, const struct object *memory)
{
    struct trace *trace = lister->trace;
    struct release release = {.address = memory->value};
    struct call call;
    if (!id_list_has(&lister->set_up->calls, memory->created) ||
        !trace_find(trace,
                    (struct call_filter){.process = memory->process,
                                         .first = memory->created,
                                         .last = lister->set_up->cut.before - 1,
                                         .kinds = KIND_BIT(KIND_GRAPH_LAUNCH)},
                    &call))
        return false;
    EACH (id, &lister->set_up->calls) {
        if (*id > memory->created && !release.found && trace_call(trace, *id, &call) &&
            (call.api->kind == KIND_FREE || call.api->kind == KIND_NODE))
            value_each_reference(call.api, trace_arguments(trace, &call), note_release, &release);
    }
    return !release.found;
}

static void add_object(struct lister *lister, const struct object *object)
{
    struct trace *trace = lister->trace;
    struct call creator;
    trace_trim(trace);
    if (!trace_call(trace, object->created, &creator) || creator.api->flags & API_OF_NCCL)
        return;
    if (object->kind == OBJECT_GRAPH_MEMORY) {
        if (outlives_launch(lister, object))
            lister->parts.obstacle = "memory that a graph's launch allocated is still in use";
    } else if (object->kind == OBJECT_FUNCTION) {
        add_variables(lister, object, &creator);
    } else if (object->kind == OBJECT_ARRAY) {
        // A mipmapped one is written through its levels, which are arrays of their own.
        if (!value_at(trace_arguments(trace, &creator), "numMipmapLevels"))
            add_part(lister, context_for(lister, object, &creator),
                     (struct snapshot_part){
                         .kind = PART_ARRAY, .object = object->id, .handle = object->value});
    } else if (object_kind_is_memory(object->kind) && object->kind != OBJECT_RESERVATION) {
        add_memory(lister, object, &creator);
    }
}

struct parts parts_list(struct trace *trace, const struct set_up *set_up)
{
    const struct cut *cut = &set_up->cut;
    struct lister lister = {.trace = trace, .set_up = set_up};
    lister.blocks = trace_live_blocks(trace, cut->process, cut->before, &lister.divided);
    struct cursor *cursor = trace_select_objects(trace, cut->process);
    for (struct object object;
         cursor_next_object(cursor, &object) && object.created < cut->before;) {
        if (!object_is_live(&object, cut->before))
            continue;
        PUSH(object.kind == OBJECT_CONTEXT ? &lister.contexts : &lister.live, object);
        if (object_kind_is_memory(object.kind) && *object.name)
            is_new_variable(&lister, trace_root_owner(trace, object).id, object.context,
                            object.name);
    }
    cursor_close(cursor);
    EACH (context, &lister.contexts)
        add_part(&lister, context, (struct snapshot_part){.kind = PART_CONTEXT});
    EACH (object, &lister.live)
        add_object(&lister, object);
    free(lister.live.items);
    free(lister.contexts.items);
    free(lister.blocks.items);
    map_free(&lister.divided, NULL);
    map_free(&lister.named, NULL);
    return lister.parts;
}

void parts_free(struct parts *parts)
{
    free(parts->list.items);
    free((void *)parts->gaps.items);
    *parts = (struct parts){0};
}

struct piece parts_piece(const struct snapshot_part *part, uint64_t offset, uint64_t size)
{
    bool has_address = part->kind == PART_MEMORY || part->kind == PART_HOST_MEMORY;
    return (struct piece){.object = part->object,
                          .context = part->context,
                          .buffer = part->buffer,
                          .address = has_address ? part->address + offset : offset,
                          .size = size,
                          .width = part->width,
                          .height = part->height,
                          .name = part->name};
}

struct snapshot_part parts_of_piece(struct trace *trace, const struct piece *piece)
{
    struct object object = {0};
    struct call load;
    trace_object(trace, piece->object, &object);
    struct snapshot_part part = {.kind = PART_MEMORY,
                                 .handle = object.value,
                                 .width = piece->width,
                                 .height = piece->height};
    snprintf(part.name, sizeof part.name, "%s", piece->name);
    if (piece->width)
        part.kind = PART_ARRAY;
    else if (*piece->name && trace_call(trace, object.created, &load))
        part.kind = kind_of_variables(&load);
    return part;
}
