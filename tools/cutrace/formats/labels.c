#include "tools/cutrace/formats/labels.h"

#include "analysis/model/memory.h"

enum { TENSORS_CACHED = 1024 };

// A million launches name the same few objects, and each question to the trace takes microseconds.
struct cache {
    struct map numbers; // by object
    struct map streams; // by handle, the latest that was asked for
    struct {
        int64_t block;
        struct text label;
    } tensors[TENSORS_CACHED];
};

static void release(void *memory)
{
    struct cache *cache = memory;
    map_free(&cache->numbers, NULL);
    map_free(&cache->streams, free);
    for (size_t i = 0; i < TENSORS_CACHED; i++)
        text_free(&cache->tensors[i].label);
}

static struct cache *cache_of(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct cache), release};
    return trace_cache(trace, &kind);
}

struct label label_find(struct trace *trace, const struct call *at, uint64_t address)
{
    const struct memory *memory = memory_of(trace, at->process);
    struct label label = {.address = address};
    const struct object *found = memory_pointee(memory, at->id, address);
    if (!found)
        return label;
    label.is_freed = !object_is_live(found, at->id);
    if (label.is_freed && (!object_holds(found, address) ||
                           memory_means_pageable(at, trace_arguments(trace, at), address, found)))
        return label;
    label.allocation = found;
    const struct object *block =
        label.is_freed ? NULL : memory_block(trace, at->process, at->id, address);
    label.block = block && object_is_live(block, at->id) ? block : NULL;
    return label;
}

int64_t label_number(struct trace *trace, const struct object *object)
{
    struct map *numbers = &cache_of(trace)->numbers;
    int64_t number = (int64_t)map_get(numbers, object->id);
    if (!number && (number = trace_outermost_id(trace, object->created)))
        map_set(numbers, object->id, number);
    return number;
}

static const struct text *label_of_tensor(struct trace *trace, int64_t id)
{
    __auto_type slot = &cache_of(trace)->tensors[(uint64_t)id % TENSORS_CACHED];
    struct block block;
    if (slot->label.length && slot->block == id)
        return &slot->label;
    slot->block = id;
    text_clear(&slot->label);
    text_add(&slot->label, "tensor#%" PRId64, id);
    if (trace_block(trace, id, &block) && block.type) {
        text_add(&slot->label, ":%s", block.type->name);
        shape_add_list(&slot->label, block.shape.sizes, block.shape.rank);
    }
    return &slot->label;
}

void label_add(struct text *text, struct trace *trace, const struct label *label)
{
    const struct object *object = label->block ? label->block : label->allocation;
    if (label->block) {
        const struct text *tensor = label_of_tensor(trace, object->id);
        text_add_bytes(text, tensor->data, tensor->length);
    } else if (*object->name) {
        text_add(text, "&%s", object->name);
    } else {
        text_add(text, "alloc#%" PRId64, label_number(trace, object));
    }
    if (label->address != object->value)
        text_add(text, "+%" PRIu64, label->address - object->value);
    if (label->is_freed)
        text_add(text, " (freed)");
}

int64_t label_stream_number(struct trace *trace, const struct call *at, uint64_t handle)
{
    if (api_is_default_stream(OBJECT_STREAM, handle))
        return 0;
    struct map *streams = &cache_of(trace)->streams;
    struct object *stream = map_get_pointer(streams, handle);
    if (!stream) {
        stream = allocate(sizeof *stream);
        map_set_pointer(streams, handle, stream);
    }
    bool is_current = stream->process == at->process && stream->created < at->id &&
                      object_is_live(stream, at->id);
    return is_current || trace_handle(trace, at, OBJECT_STREAM, handle, stream)
               ? label_number(trace, stream)
               : 0;
}
