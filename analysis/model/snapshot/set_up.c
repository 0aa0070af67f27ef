#include "analysis/model/snapshot/set_up.h"

#include <string.h>

#include "analysis/model/failures.h"
#include "analysis/model/slice.h"
#include "analysis/model/snapshot/graph_calls.h"

// So many objects of each kind stay although they have ended, to explain a later use of one.
enum { ENDED_PER_KIND = 32 };

struct finder {
    struct trace *trace;
    struct call at; // stands for the first call after the cut
    object_list objects;
    struct map creators;
    id_list calls;
    struct map seen;     // settings, of which a later one is kept
    struct map releases; // of a reference that some earlier call took
};

static bool context_is_live(const struct finder *finder, int64_t id)
{
    struct object context;
    return !trace_object(finder->trace, id, &context) || object_is_live(&context, finder->at.id);
}

static bool is_remembered(const struct finder *finder, const struct object *ended)
{
    struct object latest = {0};
    if (ended->kind == OBJECT_CONTEXT || ended->owner || !context_is_live(finder, ended->context))
        return false;
    if (!object_kind_is_memory(ended->kind))
        return trace_handle(finder->trace, &finder->at, ended->kind, ended->value, &latest) &&
               latest.id == ended->id;
    const struct object *found =
        memory_find(memory_of(finder->trace, ended->process), finder->at.id, ended->value);
    return found && found->id == ended->id;
}

static void add_creators(struct finder *finder)
{
    size_t ended[OBJECT_KINDS] = {0};
    struct cursor *cursor = trace_select_objects(finder->trace, finder->at.process);
    for (struct object object;
         cursor_next_object(cursor, &object) && object.created < finder->at.id;)
        PUSH(&finder->objects, object);
    cursor_close(cursor);
    for (size_t i = finder->objects.count; i-- > 0;) {
        const struct object *object = &finder->objects.items[i];
        map_set(&finder->creators, object->created, true);
        if (object_kind_is_of_graph(object->kind) || object->kind == OBJECT_GRAPH_MEMORY)
            continue;
        if (object_is_live(object, finder->at.id)) {
            PUSH(&finder->calls, object->created);
        } else if (ended[object->kind] < ENDED_PER_KIND && is_remembered(finder, object)) {
            ended[object->kind]++;
            PUSH(&finder->calls, object->created);
        }
    }
}

// A call that has no effect but on what it returns, such as one that encodes a tensor map.
static bool has_output(const struct api *api)
{
    for (uint32_t i = 0; api->parameters && i < api->parameters->count; i++) {
        unsigned flags = api->parameters->fields[i].flags;
        if (flags & FIELD_OUT && !(flags & FIELD_EXCHANGED))
            return true;
    }
    return false;
}

struct use {
    struct finder *finder;
    const struct call *call;
    bool has_live, has_ended;
};

static void note_use(const struct reference *reference, void *context)
{
    struct use *use = context;
    struct trace *trace = use->finder->trace;
    int64_t now = use->finder->at.id;
    struct object object;
    bool is_known = reference->handle ? trace_handle(trace, use->call, reference->handle,
                                                     reference->value, &object)
                                      : memory_at(trace, use->call, reference->value, &object);
    if (is_known && reference->direction & FIELD_IN)
        *(object_is_live(&object, now) ? &use->has_live : &use->has_ended) = true;
}

static bool is_about_live(struct finder *finder, const struct call *call)
{
    struct use use = {.finder = finder, .call = call};
    struct roles roles;
    trace_roles(finder->trace, call, &roles);
    if (call->api->effect == EFFECT_GRANT_ACCESS) {
        object_list mapped =
            memory_live_at(finder->trace, call, roles.value[ROLE_ADDRESS], roles.value[ROLE_SIZE]);
        EACH (object, &mapped)
            use.has_live |= object->kind == OBJECT_MAPPING && object_is_live(object, finder->at.id);
        free(mapped.items);
        return use.has_live;
    }
    if (call->api->effect == EFFECT_RECORD_EVENT)
        note_use(&(struct reference){OBJECT_EVENT, roles.value[ROLE_EVENT], FIELD_IN, ""}, &use);
    else
        value_each_reference(call->api, trace_arguments(finder->trace, call), note_use, &use);
    return !use.has_ended && (use.has_live || context_is_live(finder, call->context));
}

// Equal for two calls if the later one leaves no trace of the earlier.
static uint64_t key_of_setting(struct finder *finder, const struct call *call)
{
    const struct api *api = call->api;
    struct roles roles;
    trace_roles(finder->trace, call, &roles);
    if (api->effect == EFFECT_RECORD_EVENT)
        return hash_word(roles.value[ROLE_EVENT], api->effect);
    uint64_t key = hash_word(hash_word((uintptr_t)api, call->context),
                             api->flags & API_EXCHANGES ? call->thread : 0);
    if (api->effect == EFFECT_SET_KERNEL_ATTRIBUTE)
        return hash_word(roles.value[ROLE_FUNCTION], hash_word(roles.value[ROLE_ATTRIBUTE], key));
    char *json = cJSON_PrintUnformatted(trace_arguments(finder->trace, call));
    key = hash_bytes(json, strlen(json), key);
    free(json);
    return key;
}

static bool is_first_seen(struct finder *finder, uint64_t key)
{
    bool is_first = !map_get(&finder->seen, key);
    map_set(&finder->seen, key, true);
    return is_first;
}

static void note_handle(const struct reference *reference, void *key)
{
    if (reference->handle)
        *(uint64_t *)key = hash_word(reference->value, reference->handle);
}

// Each release undoes the latest reference that was taken before it.
static void count_reference(struct finder *finder, const struct call *call, bool takes)
{
    uint64_t key = trace_role(finder->trace, call, ROLE_DEVICE);
    if (!api_role(call->api, ROLE_DEVICE))
        value_each_reference(call->api, trace_arguments(finder->trace, call), note_handle, &key);
    uint64_t releases = map_get(&finder->releases, key);
    if (takes && !releases)
        PUSH(&finder->calls, call->id);
    else if (takes && releases == 1)
        map_remove(&finder->releases, key);
    else
        map_set(&finder->releases, key, takes ? releases - 1 : releases + 1);
}

static void consider(struct finder *finder, const struct call *call)
{
    const struct api *api = call->api;
    bool takes = api->effect == EFFECT_RETAIN_CONTEXT || api->effect == EFFECT_TAKE_REFERENCE;
    bool releases = (api->kind == KIND_TEARDOWN && api->flags & API_SET_UP) ||
                    api_destroyed_kind(api) == OBJECT_PHYSICAL;
    if (takes || releases) {
        count_reference(finder, call, takes);
        return;
    }
    if (api->kind != KIND_OTHER || has_output(api) || map_get(&finder->creators, call->id))
        return;
    // Most calls here are repeats, which the id of their arguments tells at once.
    uint64_t repeat = hash_word(hash_word((uintptr_t)api, call->arguments),
                                hash_word(call->context, call->thread));
    if (map_get(&finder->seen, repeat) || call_concerns_graph(finder->trace, call))
        return;
    map_set(&finder->seen, repeat, true);
    if (is_first_seen(finder, key_of_setting(finder, call)) && is_about_live(finder, call))
        PUSH(&finder->calls, call->id);
}

static void add_settings(struct finder *finder)
{
    struct cursor *cursor = trace_select(
        finder->trace,
        (struct call_filter){
            .process = finder->at.process,
            .last = finder->at.id - 1,
            .kinds = KIND_BIT(KIND_OTHER) | KIND_BIT(KIND_TEARDOWN) | KIND_BIT(KIND_DESTROY),
            .effects = KIND_BIT(EFFECT_NONE) | KIND_BIT(EFFECT_RETAIN_CONTEXT) |
                       KIND_BIT(EFFECT_RECORD_EVENT) | KIND_BIT(EFFECT_GRANT_ACCESS) |
                       KIND_BIT(EFFECT_SET_KERNEL_ATTRIBUTE) | KIND_BIT(EFFECT_TAKE_REFERENCE),
            .driver = true,
            .backward = true});
    for (struct call call; cursor_next(cursor, &call); trace_trim(finder->trace)) {
        if (call.api->class == CLASS_REPLAYED && call.returned && !call.code)
            consider(finder, &call);
    }
    cursor_close(cursor);
}

// What cannot be replayed may have made something that later calls use, so it still stops a replay.
static void add_unsupported(struct finder *finder)
{
    struct cursor *cursor =
        trace_select(finder->trace, (struct call_filter){.process = finder->at.process,
                                                         .last = finder->at.id - 1,
                                                         .unsupported = true});
    for (struct call call; cursor_next(cursor, &call);) {
        if (!call.code && is_first_seen(finder, (uintptr_t)call.api))
            PUSH(&finder->calls, call.id);
    }
    cursor_close(cursor);
    cursor = trace_select_collectives(finder->trace, finder->at.process);
    for (struct collective each;
         cursor_next_collective(cursor, &each) && each.call < finder->at.id;) {
        if (each.kind == COLLECTIVE_DEVICE_API)
            PUSH(&finder->calls, each.call);
    }
    cursor_close(cursor);
}

// What is made only because a kept call needs it must end again, or its memory would stay taken.
// A graph's own memory was never allocated, as no launch is kept.
static id_list close_calls(struct finder *finder, struct slicer *slicer)
{
    for (;;) {
        id_list closed = slice_close(slicer, &finder->calls);
        size_t count = finder->calls.count;
        EACH (object, &finder->objects) {
            bool ends_unseen = object->kind == OBJECT_NODE || object->kind == OBJECT_CONDITION ||
                               object->kind == OBJECT_GRAPH_MEMORY ||
                               map_get(&finder->creators, object->destroyed);
            if (!object_is_live(object, finder->at.id) && !ends_unseen &&
                id_list_has(&closed, object->created) && !id_list_has(&closed, object->destroyed) &&
                is_first_seen(finder, hash_word(object->destroyed, 0)))
                PUSH(&finder->calls, object->destroyed);
        }
        if (count == finder->calls.count)
            return closed;
        free(closed.items);
    }
}

static void count_dropped(struct trace *trace, struct set_up *set_up)
{
    struct cut *cut = &set_up->cut;
    const struct cut *earlier = trace_cut(trace, cut->process);
    cut->calls = (earlier ? earlier->calls : 0) - (int64_t)set_up->outermost;
    cut->failures = earlier ? earlier->failures : 0;
    EACH (process, trace_processes(trace))
        cut->calls += process->id == cut->process ? process->calls : 0;
    struct call call;
    struct cursor *cursor = trace_select(
        trace,
        (struct call_filter){.process = cut->process, .first = cut->before, .outermost = true});
    while (cursor_next(cursor, &call))
        cut->calls--;
    cursor_close(cursor);
    cut->calls = cut->calls > 0 ? cut->calls : 0;
    cursor = trace_select(
        trace, (struct call_filter){.process = cut->process, .outermost = true, .failed = true});
    while (cursor_next(cursor, &call) && call.id < cut->before) {
        cut->failures += call.returned && !id_list_has(&set_up->calls, call.id) &&
                         failure_judge(trace, &call) == VERDICT_UNHANDLED;
        trace_trim(trace);
    }
    cursor_close(cursor);
}

struct set_up set_up_find(struct trace *trace, int64_t process, int64_t before)
{
    struct finder finder = {.trace = trace, .at = {.id = before, .process = process}};
    struct set_up set_up = {.cut = {.process = process, .before = before}};
    if (before <= 1)
        return set_up;
    struct slicer *slicer = slicer_create(trace, process, before - 1, SLICE_SET_UP);
    graph_calls_add(trace, process, before, &finder.calls);
    EACH (call, &finder.calls)
        slice_add_memory(slicer, *call, &set_up.graph_memory);
    add_creators(&finder);
    add_settings(&finder);
    add_unsupported(&finder);
    set_up.calls = close_calls(&finder, slicer);
    set_up.outermost = slice_count_outermost(trace, &set_up.calls);
    count_dropped(trace, &set_up);
    slicer_free(slicer);
    free(finder.objects.items);
    free(finder.calls.items);
    map_free(&finder.creators, NULL);
    map_free(&finder.seen, NULL);
    map_free(&finder.releases, NULL);
    return set_up;
}

void set_up_free(struct set_up *set_up)
{
    free(set_up->calls.items);
    map_free(&set_up->graph_memory, NULL);
    *set_up = (struct set_up){0};
}
