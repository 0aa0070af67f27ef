#include "tracer/collector/lifetimes.h"

#include "base/vector.h"

struct creation {
    struct lifetimes *lifetimes;
    const struct call *call;
    const char *name;
    int64_t owner;
};

struct holder {
    struct range range;
    int64_t object;
};

static bool can_hold_blocks(const struct object *object)
{
    return object->size && object_kind_is_memory(object->kind) && object->kind != OBJECT_MAPPING;
}

static void drop_holders(struct lifetimes *lifetimes, const struct object *object)
{
    for (struct range *old;
         (old = ranges_first(&lifetimes->holders, object->value, object->size));) {
        ranges_remove(&lifetimes->holders, old);
        free(old);
    }
}

static void add_holder(struct lifetimes *lifetimes, const struct object *object)
{
    drop_holders(lifetimes, object);
    struct holder *holder = allocate(sizeof *holder);
    *holder = (struct holder){{object->value, object->size}, object->id};
    ranges_add(&lifetimes->holders, &holder->range);
}

int64_t lifetimes_holder(const struct lifetimes *lifetimes, uint64_t address, uint64_t size)
{
    const struct range *range = ranges_first(&lifetimes->holders, address, 1);
    return range && size <= range->size - (address - range->start)
               ? ((const struct holder *)range)->object
               : 0;
}

// Allocations share one set of addresses. Mappings lie on reservations, so each has its own.
static uint64_t key_of(enum object_kind kind, uint64_t value)
{
    return hash_bytes(&value, sizeof value, kind < OBJECT_MAPPING ? 0 : kind);
}

static struct object *find(const struct lifetimes *lifetimes, enum object_kind kind, uint64_t value)
{
    return map_get_pointer(&lifetimes->live, key_of(kind, value));
}

static void free_set(void *set)
{
    map_free(set, NULL);
    free(set);
}

// Adds an object to the dependants of its owner and its context, or takes it out.
static void set_dependant(struct lifetimes *lifetimes, const struct object *object, bool depends)
{
    const int64_t owners[] = {object->owner, object->context};
    for (size_t i = 0; i < LENGTH(owners); i++) {
        struct map *keys = map_get_pointer(&lifetimes->dependants, owners[i]);
        if (!keys && depends && owners[i]) {
            keys = allocate(sizeof *keys);
            map_set_pointer(&lifetimes->dependants, owners[i], keys);
        }
        if (keys)
            map_set(keys, key_of(object->kind, object->value), depends);
    }
}

static void end(struct lifetimes *lifetimes, struct object *life, int64_t call)
{
    if (!life)
        return;
    struct object object = *life;
    map_remove(&lifetimes->live, key_of(object.kind, object.value));
    free(life);
    set_dependant(lifetimes, &object, false);
    if (can_hold_blocks(&object))
        drop_holders(lifetimes, &object);
    writer_end_object(lifetimes->writer, object.id, call);
    struct map *keys = map_get_pointer(&lifetimes->dependants, object.id);
    if (!keys)
        return;
    map_remove(&lifetimes->dependants, object.id);
    bool takes_them_along = object.kind == OBJECT_CONTEXT || object.kind == OBJECT_MODULE ||
                            object.kind == OBJECT_ARRAY;
    struct map_entry entry;
    for (size_t position = 0; takes_them_along && map_next(keys, &position, &entry);)
        end(lifetimes, map_get_pointer(&lifetimes->live, entry.key), call);
    free_set(keys);
}

static bool outlives_context(enum object_kind kind, const struct api *api)
{
    if (kind == OBJECT_MODULE || kind == OBJECT_FUNCTION)
        return api->flags & API_CONTEXTLESS;
    return kind == OBJECT_CONTEXT || kind == OBJECT_RESERVATION || kind == OBJECT_MAPPING ||
           kind == OBJECT_PHYSICAL || kind == OBJECT_POOL || kind == OBJECT_POOLED ||
           kind == OBJECT_GRAPH || kind == OBJECT_NODE;
}

static void begin(const struct creation *creation, struct object object)
{
    const struct call *call = creation->call;
    object.process = call->process;
    object.name = creation->name;
    object.owner = creation->owner;
    object.context =
        call->context > 0 && !outlives_context(object.kind, call->api) ? call->context : 0;
    object.created = call->id;
    object.id = writer_add_object(creation->lifetimes->writer, &object);
    object.name = NULL;
    if (can_hold_blocks(&object))
        add_holder(creation->lifetimes, &object);

    uint64_t key = key_of(object.kind, object.value);
    struct object *life = map_get_pointer(&creation->lifetimes->live, key);
    if (life) {
        set_dependant(creation->lifetimes, life, false);
        writer_end_object(creation->lifetimes->writer, life->id, call->id);
    } else {
        life = allocate(sizeof *life);
    }
    *life = object;
    set_dependant(creation->lifetimes, life, true);
    map_set_pointer(&creation->lifetimes->live, key, life);
}

static void find_owner(const struct reference *reference, void *context)
{
    struct creation *creation = context;
    struct object *life = reference->handle && reference->direction == FIELD_IN
                              ? find(creation->lifetimes, reference->handle, reference->value)
                              : NULL;
    if (life)
        creation->owner = life->id;
}

static void begin_handle(const struct reference *reference, void *context)
{
    const struct creation *creation = context;
    const struct api *api = creation->call->api;
    if (!reference->handle || !reference->value || !(reference->direction & FIELD_OUT))
        return;
    // Queries and look-ups give a handle that exists. Other calls make one, even at a known value:
    // the nodes of a graph, for one, end without a call of their own.
    const struct object *life = find(creation->lifetimes, reference->handle, reference->value);
    bool existing = api->class != CLASS_REPLAYED || api->flags & API_OWNED ||
                    reference->direction & FIELD_IN || reference->handle == OBJECT_CONTEXT;
    struct map *references = &creation->lifetimes->references;
    if (life && api->effect == EFFECT_TAKE_REFERENCE)
        map_set(references, life->id, map_get(references, life->id) + 1);
    else if (!life || !existing)
        begin(creation, (struct object){.kind = reference->handle, .value = reference->value});
}

static void begin_memory(const struct creation *creation, const struct roles *roles,
                         struct circumstances circumstances)
{
    const struct api *api = creation->call->api;
    struct object object = {
        .kind =
            api->kind == KIND_NODE || circumstances.captured ? OBJECT_GRAPH_MEMORY : api->memory,
        .value = roles->value[ROLE_ADDRESS],
        .size = circumstances.size ? circumstances.size : roles_allocated_size(roles),
        .symbol = circumstances.symbol,
    };
    const struct object *life = find(creation->lifetimes, object.kind, object.value);
    bool again =
        life && api->flags & API_OWNED && (!object.symbol || object.symbol == life->symbol);
    if (object.value && !again)
        begin(creation, object);
}

static void end_memory(struct lifetimes *lifetimes, const struct call *call,
                       const struct roles *roles)
{
    // One cuMemUnmap may end several mappings.
    uint64_t address = roles->value[ROLE_ADDRESS];
    uint64_t limit = address + roles->value[ROLE_SIZE];
    for (struct object *life; (life = find(lifetimes, call->api->memory, address));) {
        address += life->size;
        end(lifetimes, life, call->id);
        if (address >= limit)
            break;
    }
}

static void release(struct lifetimes *lifetimes, struct object *life, int64_t call)
{
    uint64_t others = life ? map_get(&lifetimes->references, life->id) : 0;
    if (others)
        map_set(&lifetimes->references, life->id, others - 1);
    else
        end(lifetimes, life, call);
}

bool lifetimes_concern(const struct api *api)
{
    if (api->domain != DOMAIN_DRIVER || !api->parameters)
        return false;
    if (api->kind == KIND_ALLOCATE || api->kind == KIND_FREE || api->kind == KIND_DESTROY)
        return true;
    for (uint32_t i = 0; i < api->parameters->count; i++) {
        const struct api_type *type = api_innermost(api->parameters->fields[i].type);
        if (api->parameters->fields[i].flags & FIELD_OUT && (type->handle || type->fields))
            return true;
    }
    return false;
}

void lifetimes_note(struct lifetimes *lifetimes, const struct call *call, const cJSON *arguments,
                    struct circumstances circumstances)
{
    const struct api *api = call->api;
    struct roles roles;
    roles_from_value(&roles, api, arguments);
    struct creation creation = {
        lifetimes, call, cJSON_GetStringValue(value_at(arguments, roles.path[ROLE_NAME])), 0};
    if (api->flags & API_OWNED)
        value_each_reference(api, arguments, find_owner, &creation);
    value_each_reference(api, arguments, begin_handle, &creation);

    if (api->kind == KIND_ALLOCATE || (api->kind == KIND_NODE && roles.path[ROLE_ADDRESS])) {
        begin_memory(&creation, &roles, circumstances);
    } else if (api->kind == KIND_FREE && !circumstances.captured) {
        end_memory(lifetimes, call, &roles);
    } else if (api->kind == KIND_DESTROY) {
        const struct api_field *first = &api->parameters->fields[0];
        release(lifetimes,
                find(lifetimes, first->type->handle, value_number_at(arguments, first->name)),
                call->id);
    }
}

void lifetimes_end_context(struct lifetimes *lifetimes, uint64_t handle, int64_t call)
{
    end(lifetimes, find(lifetimes, OBJECT_CONTEXT, handle), call);
}

bool lifetimes_is_live(const struct lifetimes *lifetimes, enum object_kind kind, uint64_t handle)
{
    return find(lifetimes, kind, handle) != NULL;
}

int64_t lifetimes_context(const struct lifetimes *lifetimes, uint64_t handle)
{
    const struct object *life = find(lifetimes, OBJECT_CONTEXT, handle);
    return life ? life->id : handle ? CONTEXT_UNKNOWN : 0;
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    map_free(&lifetimes->live, free);
    map_free(&lifetimes->references, NULL);
    ranges_clear(&lifetimes->holders, free);
    map_free(&lifetimes->dependants, free_set);
}
