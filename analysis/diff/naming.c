#include "analysis/diff/naming.h"

#include <string.h>

#include "analysis/model/memory.h"
#include "base/map.h"
#include "base/numbers.h"

#define SMALL (64 * KIB) // values below this are constants, such as the default streams

enum { OBJECTS_ASKED_FOR_PYTHON = 256 };

struct named {
    uint64_t hash;
    int64_t thread; // 0 if its name does not depend on who asks
    bool pooled;    // which part of which such allocation is meant does not count
    int64_t created;
    int64_t recorded; // these two are an event's
    uint64_t flags;
};

struct scope {
    bool python;
    const struct memory *memory;
    struct map allocations; // by object
    struct map handles;
    struct map host_regions; // the upper halves of host addresses
};

struct naming {
    struct trace *trace;
    enum grouping grouping;
    struct cursor *objects;
    struct object next; // its id is 0 past the last
    struct cursor *records;
    struct call next_record; // of an event; its id is 0 past the last
    struct map scopes;       // by process
    struct map counts;
};

static uint64_t mix(uint64_t first, uint64_t second)
{
    return hash_bytes(&second, sizeof second, first);
}

static void next_object(struct naming *naming)
{
    if (!cursor_next_object(naming->objects, &naming->next))
        naming->next.id = 0;
}

static void next_record(struct naming *naming)
{
    if (!cursor_next(naming->records, &naming->next_record))
        naming->next_record.id = 0;
}

struct naming *naming_begin(struct trace *trace, enum grouping grouping)
{
    struct naming *naming = allocate(sizeof *naming);
    *naming = (struct naming){trace, grouping, .objects = trace_select_objects(trace, 0)};
    naming->records = trace_select(
        trace, (struct call_filter){.effects = KIND_BIT(EFFECT_RECORD_EVENT), .driver = true});
    next_object(naming);
    next_record(naming);
    return naming;
}

static void free_scope(void *value)
{
    struct scope *scope = value;
    map_free(&scope->allocations, free);
    map_free(&scope->handles, free);
    map_free(&scope->host_regions, NULL);
    free(scope);
}

void naming_end(struct naming *naming)
{
    cursor_close(naming->objects);
    cursor_close(naming->records);
    map_free(&naming->scopes, free_scope);
    map_free(&naming->counts, NULL);
    free(naming);
}

static bool made_under_python(struct trace *trace, const struct object *object)
{
    struct call creator;
    frame_list frames = trace_call(trace, object->created, &creator) ? trace_stack(trace, &creator)
                                                                     : (frame_list){0};
    bool found = frames.count && strcmp(frames.items[frames.count - 1]->module, "python") == 0;
    free(frames.items);
    return found;
}

bool naming_under_python(struct trace *trace, int64_t process)
{
    bool found = false;
    struct object object;
    struct cursor *cursor = trace_select_objects(trace, process);
    for (int i = 0; i < OBJECTS_ASKED_FOR_PYTHON && !found && cursor_next_object(cursor, &object);
         i++)
        found = made_under_python(trace, &object);
    cursor_close(cursor);
    return found;
}

static struct scope *scope_of(struct naming *naming, int64_t process)
{
    struct scope *scope = map_get_pointer(&naming->scopes, process);
    if (!scope) {
        scope = allocate(sizeof *scope);
        scope->memory = memory_of(naming->trace, process);
        scope->python = naming_under_python(naming->trace, process);
        map_set_pointer(&naming->scopes, process, scope);
    }
    return scope;
}

static uint64_t next_ordinal(struct naming *naming, const struct call *call, enum object_kind kind)
{
    uint64_t series = mix(naming->grouping == BY_THREAD ? call->thread : call->process, kind);
    uint64_t ordinal = map_get(&naming->counts, series) + 1;
    map_set(&naming->counts, series, ordinal);
    return ordinal;
}

static struct named *give_name(struct naming *naming, const struct object *object)
{
    struct named *named = allocate(sizeof *named);
    *named = (struct named){.hash = hash_bytes(object->name, strlen(object->name), object->kind),
                            .created = object->created};
    // The runtime makes these lazily, on whichever thread needs them first.
    if (*object->name || object->kind == OBJECT_CONTEXT || object->kind == OBJECT_MODULE ||
        object->kind == OBJECT_FUNCTION)
        return named;
    struct call creator;
    if (!trace_call(naming->trace, object->created, &creator))
        return named;
    if (object->kind == OBJECT_EVENT) {
        named->flags = trace_role(naming->trace, &creator, ROLE_FLAGS);
        return named;
    }
    named->thread = naming->grouping == BY_THREAD ? creator.thread : 0;
    named->hash = mix(named->hash, next_ordinal(naming, &creator, object->kind));
    return named;
}

// Frameworks take whichever event of a pool is free, so an event is named by its latest record.
static void rename_event(struct naming *naming, const struct call *record)
{
    uint64_t handle = trace_role(naming->trace, record, ROLE_EVENT);
    struct named *named =
        map_get_pointer(&scope_of(naming, record->process)->handles, mix(OBJECT_EVENT, handle));
    if (!named)
        return;
    named->thread = naming->grouping == BY_THREAD ? record->thread : 0;
    named->hash = mix(OBJECT_EVENT, next_ordinal(naming, record, OBJECT_EVENT));
    named->recorded = record->id;
}

static void admit(struct naming *naming, const struct object *object)
{
    struct scope *scope = scope_of(naming, object->process);
    if (!object_kind_is_memory(object->kind)) {
        uint64_t key = mix(object->kind, object->value);
        free(map_get_pointer(&scope->handles, key));
        map_set_pointer(&scope->handles, key, give_name(naming, object));
        return;
    }
    // An address in a mapping is named by the reservation that it lies in.
    if (object->kind == OBJECT_MAPPING || !object->size)
        return;
    struct named *named = give_name(naming, object);
    // A framework's allocator chooses among its free blocks by their addresses.
    if (scope->python && !*object->name)
        *named = (struct named){.hash = mix(object->kind, 0), .pooled = true};
    map_set_pointer(&scope->allocations, object->id, named);
}

static struct scope *advance(struct naming *naming, const struct call *call)
{
    for (;;) {
        int64_t record = naming->next_record.id ? naming->next_record.id : INT64_MAX;
        if (naming->next.id && naming->next.created < call->id && naming->next.created < record) {
            admit(naming, &naming->next);
            next_object(naming);
        } else if (record < call->id) {
            rename_event(naming, &naming->next_record);
            next_record(naming);
        } else {
            return scope_of(naming, call->process);
        }
    }
}

static struct name name_of(const struct named *named, const struct call *call, uint64_t offset)
{
    if (named->pooled)
        return (struct name){.hash = named->hash};
    bool foreign = named->thread && named->thread != call->thread;
    return (struct name){mix(named->hash + foreign, offset),
                         named->recorded ? named->recorded : named->created, offset};
}

static const struct named *named_memory(const struct scope *scope, const struct object *object)
{
    return object ? map_get_pointer(&scope->allocations, object->id) : NULL;
}

struct name naming_address(struct naming *naming, const struct call *call, uint64_t address)
{
    struct scope *scope = advance(naming, call);
    const struct object *object = memory_base(scope->memory, call->id, address);
    const struct named *named = named_memory(scope, object);
    if (named &&
        (object_is_live(object, call->id) ||
         !memory_means_pageable(call, trace_arguments(naming->trace, call), address, object)))
        return name_of(named, call, address - object->value);
    if (address < SMALL)
        return (struct name){.hash = address};
    if (address >> 32)
        map_set(&scope->host_regions, address >> 32, true);
    return (struct name){.hash = HOST_NAME};
}

struct name naming_handle(struct naming *naming, const struct call *call, enum object_kind kind,
                          uint64_t handle)
{
    if (kind == OBJECT_STREAM && naming->grouping == BY_STREAM)
        return (struct name){0};
    const struct named *named = map_get_pointer(&advance(naming, call)->handles, mix(kind, handle));
    if (named && kind == OBJECT_EVENT && call->api->effect == EFFECT_RECORD_EVENT)
        return (struct name){.hash = mix(OBJECT_EVENT, named->flags), .created = named->created};
    return named ? name_of(named, call, 0)
                 : (struct name){.hash = handle < SMALL ? handle : HOST_NAME};
}

static struct name name_pointer(const struct scope *scope, const struct call *call, uint64_t word)
{
    const struct object *object = memory_pointee(scope->memory, call->id, word);
    const struct named *named = named_memory(scope, object);
    if (named)
        return name_of(named, call, word - object->value);
    return (struct name){.hash = map_get(&scope->host_regions, word >> 32) ? HOST_NAME : 0};
}

struct name naming_word(struct naming *naming, const struct call *call, uint64_t word)
{
    const struct scope *scope = advance(naming, call);
    const struct named *condition = map_get_pointer(&scope->handles, mix(OBJECT_CONDITION, word));
    return condition ? name_of(condition, call, 0) : name_pointer(scope, call, word);
}

void naming_rename_words(struct naming *naming, const struct call *call, void *bytes, size_t size)
{
    for (struct scanner scan = scan_likely(bytes, size); scanner_next(&scan);) {
        struct name name = name_pointer(advance(naming, call), call, scan.word);
        if (name.hash && !scanner_is_two_integers(&scan))
            scanner_replace(&scan, name.hash);
    }
}
