// A graph with its nodes, or an executable, is a group of calls. A walk forward sorts the calls
// into groups, as handles are reused. A walk back keeps those of the groups that are needed.
#include "analysis/model/snapshot/graph_calls.h"

#include "analysis/model/graphs.h"

enum { MOST_SOURCES = 2 };

struct group {
    enum object_kind kind;
    uint64_t handle;
    bool has_ended;
    bool is_needed, is_replaced;
    uint64_t version; // rises at each kept call that copies it
};

struct member {
    int64_t call;
    const struct api *api;
    size_t group;                 // from 1
    size_t sources[MOST_SOURCES]; // the other groups that it takes in
    uint64_t overrides;           // is equal for calls of which the last alone matters, or 0
};

struct sorter {
    struct trace *trace;
    VECTOR(struct group) groups;
    VECTOR(struct member) members;
    struct map handles;                  // to groups
    struct map captures;                 // a stream to the group of its open capture
    struct map asked;                    // the queries that a group has
    VECTOR(struct reference) references; // of the current call
};

static bool has_graph_handle(const struct api_type *type, int depth)
{
    enum { DEEPEST = 2 };
    type = api_innermost(type);
    bool found = object_kind_is_of_graph(type->handle);
    for (uint32_t i = 0; type->fields && depth < DEEPEST && i < type->count; i++)
        found |= has_graph_handle(type->fields[i].type, depth + 1);
    return found;
}

bool call_concerns_graph(struct trace *trace, const struct call *call)
{
    return (call->api->parameters && has_graph_handle(call->api->parameters, 0)) ||
           (api_role(call->api, ROLE_STREAM) && graph_capturing(trace, call));
}

static size_t group_of(const struct sorter *sorter, enum object_kind kind, uint64_t handle)
{
    return map_get(&sorter->handles, hash_word(handle, kind));
}

static size_t add_group(struct sorter *sorter, enum object_kind kind, uint64_t handle)
{
    PUSH(&sorter->groups, (struct group){.kind = kind, .handle = handle});
    map_set(&sorter->handles, hash_word(handle, kind), sorter->groups.count);
    return sorter->groups.count;
}

static void note_reference(const struct reference *reference, void *context)
{
    struct sorter *sorter = context;
    if (object_kind_is_of_graph(reference->handle) && reference->value)
        PUSH(&sorter->references, *reference);
}

uint64_t capture_key(const struct call *call, uint64_t stream)
{
    stream = api_stream(call->api, stream);
    return hash_word(stream, api_is_default_stream(OBJECT_STREAM, stream) ? call->thread : 0);
}

static size_t choose_group(struct sorter *sorter, const struct call *call,
                           const struct roles *roles, uint64_t captured)
{
    const struct api *api = call->api;
    const struct reference *first = sorter->references.count ? sorter->references.items : NULL;
    if (api->effect == EFFECT_BEGIN_CAPTURE && !first)
        return add_group(sorter, OBJECT_GRAPH, captured);
    if (captured)
        return group_of(sorter, OBJECT_GRAPH, captured);
    if (api->effect == EFFECT_END_CAPTURE)
        return map_get(&sorter->captures, capture_key(call, roles->value[ROLE_STREAM]));
    if (!first)
        return 0;
    bool makes_whole = first->direction == FIELD_OUT && api->class == CLASS_REPLAYED &&
                       (first->handle == OBJECT_GRAPH || first->handle == OBJECT_EXECUTABLE);
    if (makes_whole)
        return add_group(sorter, first->handle, first->value);
    EACH (reference, &sorter->references) {
        if (reference->direction & FIELD_IN && api->class == CLASS_QUERY &&
            reference->handle == OBJECT_GRAPH)
            return group_of(sorter, OBJECT_GRAPH, reference->value);
    }
    EACH (reference, &sorter->references) {
        if (reference->direction & FIELD_IN)
            return group_of(sorter, reference->handle, reference->value);
    }
    return group_of(sorter, first->handle, first->value);
}

// Returns whether the call gives any handle.
static bool link_handles(struct sorter *sorter, struct member *member)
{
    bool gives = false;
    size_t count = 0;
    EACH (reference, &sorter->references) {
        size_t other = group_of(sorter, reference->handle, reference->value);
        if (reference->direction == FIELD_OUT) {
            map_set(&sorter->handles, hash_word(reference->value, reference->handle),
                    member->group);
            gives = true;
        } else if (other && other != member->group && other != member->sources[0] &&
                   count < MOST_SOURCES) {
            member->sources[count++] = other;
        }
    }
    return gives;
}

static bool is_first_query(struct sorter *sorter, const struct member *member)
{
    uint64_t key = hash_word((uintptr_t)member->api, member->group);
    EACH (reference, &sorter->references)
        key = hash_word(reference->value, key);
    bool is_first = !map_get(&sorter->asked, key);
    map_set(&sorter->asked, key, true);
    return is_first;
}

static uint64_t key_of_change(const struct sorter *sorter, const struct member *member, bool gives)
{
    const struct api *api = member->api;
    bool of_whole =
        api->effect == EFFECT_REPLACE_EXECUTABLE || api->effect == EFFECT_UPLOAD_EXECUTABLE;
    bool of_node = api->effect == EFFECT_CHANGE_EXECUTABLE || (api->kind == KIND_NODE && !gives);
    if (!of_whole && !of_node)
        return 0;
    uint64_t key = hash_word((uintptr_t)api, member->group);
    EACH (reference, &sorter->references)
        key = of_node && reference->handle == OBJECT_NODE ? hash_word(reference->value, key) : key;
    return key;
}

static void sort_call(struct sorter *sorter, const struct call *call)
{
    const struct api *api = call->api;
    const cJSON *arguments = trace_arguments(sorter->trace, call);
    struct roles roles;
    roles_from_value(&roles, api, arguments);
    uint64_t captured = graph_capturing(sorter->trace, call);
    sorter->references.count = 0;
    if (!call->code)
        value_each_reference(api, arguments, note_reference, sorter);
    if ((call->code && api->effect != EFFECT_END_CAPTURE) ||
        (api->kind == KIND_GRAPH_LAUNCH && !captured))
        return;
    struct member member = {call->id, api, .group = choose_group(sorter, call, &roles, captured)};
    if (!member.group || !sorter->groups.items)
        return;
    struct group *group = &sorter->groups.items[member.group - 1];
    if (api->effect == EFFECT_BEGIN_CAPTURE)
        map_set(&sorter->captures, capture_key(call, roles.value[ROLE_STREAM]), member.group);
    if (api->effect == EFFECT_END_CAPTURE)
        map_remove(&sorter->captures, capture_key(call, roles.value[ROLE_STREAM]));
    group->has_ended |= call->code || api_destroyed_kind(api) == group->kind;
    bool gives = link_handles(sorter, &member);
    if (api->class != CLASS_REPLAYED && !(gives && is_first_query(sorter, &member)))
        return;
    member.overrides = key_of_change(sorter, &member, gives);
    PUSH(&sorter->members, member);
}

// An executable also ends with its context.
static bool is_live(struct trace *trace, const struct call *at, const struct group *group)
{
    struct object object;
    return !group->has_ended && (group->kind == OBJECT_GRAPH ||
                                 (trace_handle(trace, at, group->kind, group->handle, &object) &&
                                  object_is_live(&object, at->id)));
}

static bool is_overridden(struct group *group, const struct member *member, struct map *changes)
{
    enum api_effect effect = member->api->effect;
    if (!member->overrides)
        return false;
    uint64_t key = hash_word(member->overrides, group->version);
    bool found =
        map_get(changes, key) || (group->is_replaced && effect == EFFECT_CHANGE_EXECUTABLE &&
                                  member->api->kind == KIND_NODE);
    map_set(changes, key, true);
    group->is_replaced |= effect == EFFECT_REPLACE_EXECUTABLE;
    return found;
}

static void keep_needed(struct sorter *sorter, id_list *kept)
{
    struct map changes = {0};
    for (size_t i = sorter->members.count; i-- > 0;) {
        const struct member *member = &sorter->members.items[i];
        struct group *group = &sorter->groups.items[member->group - 1];
        if (!group->is_needed || is_overridden(group, member, &changes))
            continue;
        PUSH(kept, member->call);
        for (size_t k = 0; k < MOST_SOURCES && member->sources[k]; k++) {
            struct group *source = &sorter->groups.items[member->sources[k] - 1];
            source->is_needed = true;
            source->version++;
        }
    }
    map_free(&changes, NULL);
}

void graph_calls_add(struct trace *trace, int64_t process, int64_t before, id_list *kept)
{
    struct sorter sorter = {.trace = trace};
    struct call first;
    struct call_filter starts = {
        .process = process, .last = before - 1, .effects = KIND_BIT(EFFECT_BEGIN_CAPTURE)};
    struct object graph = {0};
    struct cursor *cursor = trace_select_kind(trace, process, OBJECT_GRAPH);
    bool has_any = cursor_next_object(cursor, &graph) || trace_find(trace, starts, &first);
    cursor_close(cursor);
    if (!has_any || before <= 1)
        return;
    cursor = trace_select(
        trace, (struct call_filter){.process = process, .last = before - 1, .driver = true});
    for (struct call call; cursor_next(cursor, &call); trace_trim(trace)) {
        bool may_be_captured = sorter.captures.count > 0;
        if (call.returned && call.api->class <= CLASS_QUERY && call.api->parameters &&
            (may_be_captured || call.api->effect == EFFECT_BEGIN_CAPTURE ||
             (call.api->kind != KIND_LAUNCH && has_graph_handle(call.api->parameters, 0))))
            sort_call(&sorter, &call);
    }
    cursor_close(cursor);
    EACH (group, &sorter.groups)
        group->is_needed = is_live(trace, &(struct call){.id = before, .process = process}, group);
    keep_needed(&sorter, kept);
    free(sorter.groups.items);
    free(sorter.members.items);
    free(sorter.references.items);
    map_free(&sorter.handles, NULL);
    map_free(&sorter.captures, NULL);
    map_free(&sorter.asked, NULL);
}
