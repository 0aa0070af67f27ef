#include "analysis/model/slice.h"

#include "analysis/model/graphs.h"
#include "analysis/model/limits.h"
#include "analysis/model/snapshot/pieces.h"
#include "base/map.h"
#include "base/numbers.h"

struct slicer {
    struct trace *trace;
    int64_t process;
    int64_t last;
    enum slicing slicing;
    const struct memory *memory;
    struct map needs; // a call, or the key of a piece, to its struct needs
};

struct needs {
    struct slicer *slicer;
    struct call call;
    id_list calls;
    id_list memory; // objects that the call may read or write
    bool reads_snapshot;
};

struct slicer *slicer_create(struct trace *trace, int64_t process, int64_t last,
                             enum slicing slicing)
{
    struct slicer *slicer = allocate(sizeof *slicer);
    *slicer = (struct slicer){.trace = trace,
                              .process = process,
                              .last = last,
                              .slicing = slicing,
                              .memory = memory_of(trace, process)};
    return slicer;
}

static void free_needs(void *value)
{
    struct needs *needs = value;
    free(needs->calls.items);
    free(needs->memory.items);
    free(needs);
}

void slicer_free(struct slicer *slicer)
{
    map_free(&slicer->needs, free_needs);
    free(slicer);
}

static void need_earlier(struct needs *needs, enum api_effect effect, int64_t first,
                         bool (*matters)(struct needs *, const struct call *,
                                         const struct object *),
                         const struct object *object)
{
    struct cursor *cursor =
        trace_select(needs->slicer->trace, (struct call_filter){.process = needs->call.process,
                                                                .first = first,
                                                                .last = needs->call.id,
                                                                .effects = KIND_BIT(effect),
                                                                .backward = true});
    for (struct call earlier; cursor_next(cursor, &earlier);) {
        if (earlier.id < needs->call.id && !earlier.code && matters(needs, &earlier, object))
            PUSH(&needs->calls, earlier.id);
    }
    cursor_close(cursor);
}

static bool grants_access(struct needs *needs, const struct call *call,
                          const struct object *mapping)
{
    struct roles roles;
    trace_roles(needs->slicer->trace, call, &roles);
    return mapping->value - roles.value[ROLE_ADDRESS] < roles.value[ROLE_SIZE];
}

// The latest setting of each attribute of the kernel.
static bool sets_attribute(struct needs *needs, const struct call *call,
                           const struct object *unused)
{
    (void)unused;
    struct trace *trace = needs->slicer->trace;
    if (call->kernel != needs->call.kernel)
        return false;
    uint64_t attribute = trace_role(trace, call, ROLE_ATTRIBUTE);
    struct call later;
    EACH (id, &needs->calls) {
        if (trace_call(trace, *id, &later) && later.kernel == call->kernel &&
            later.api->effect == EFFECT_SET_KERNEL_ATTRIBUTE &&
            trace_role(trace, &later, ROLE_ATTRIBUTE) == attribute)
            return false;
    }
    return true;
}

static void need_object(struct needs *needs, const struct object *object)
{
    PUSH(&needs->calls, object->created);
    if (!object_is_live(object, needs->call.id))
        PUSH(&needs->calls, object->destroyed);
    if (object_kind_is_memory(object->kind) || object->kind == OBJECT_ARRAY)
        PUSH(&needs->memory, object->id);
    if (object->kind == OBJECT_MAPPING)
        need_earlier(needs, EFFECT_GRANT_ACCESS, object->created, grants_access, object);
}

static void need_memory(struct needs *needs, uint64_t address)
{
    struct slicer *slicer = needs->slicer;
    struct object object;
    if (!memory_at(slicer->trace, &needs->call, address, &object))
        return;
    need_object(needs, &object);
    if (needs->reads_snapshot)
        pieces_add_buffer(slicer->trace, &object, address, &needs->calls);
    if (object.kind != OBJECT_MAPPING && object.kind != OBJECT_RESERVATION)
        return;
    // A buffer may run on over the next mappings of its reservation, unless the call gives a size.
    struct roles roles;
    trace_roles(slicer->trace, &needs->call, &roles);
    object_list ranges = memory_live_at(slicer->trace, &needs->call, address,
                                        roles_get(&roles, ROLE_SIZE, UINT64_MAX));
    uint64_t end = 0;
    EACH (range, &ranges)
        end = range->kind == OBJECT_RESERVATION && object_holds(range, address)
                  ? range->value + range->size
                  : end;
    EACH (range, &ranges) {
        if (range->value < end)
            need_object(needs, range);
    }
    free(ranges.items);
}

static void need_reference(const struct reference *reference, void *context)
{
    struct needs *needs = context;
    struct trace *trace = needs->slicer->trace;
    struct object object;
    if (!(reference->direction & FIELD_IN) ||
        (needs->slicer->slicing == SLICE_SET_UP && object_kind_is_of_graph(reference->handle)))
        return;
    if (!reference->handle) {
        need_memory(needs, reference->value);
    } else if (trace_handle(trace, &needs->call, reference->handle, reference->value, &object)) {
        need_object(needs, &object);
        if (needs->reads_snapshot)
            pieces_add_for_handle(trace, &object, &needs->calls);
    }
}

// Returns whether the bytes hold any pointer.
static bool need_pointees(struct needs *needs, const void *bytes, size_t size)
{
    const struct memory *memory = needs->slicer->memory;
    bool found = false;
    for (struct scanner scan = memory_scan(memory, bytes, size); scanner_next(&scan);) {
        const struct object *pointee = memory_pointee(memory, needs->call.id, scan.word);
        if (pointee)
            need_memory(needs, scan.word - !object_holds(pointee, scan.word));
        found |= pointee != NULL;
    }
    return found;
}

static void need_handles(struct needs *needs, const void *parameter, size_t size)
{
    for (struct scanner scan = scan_between(parameter, size, 1, UINT64_MAX); scanner_next(&scan);) {
        if (memory_find(needs->slicer->memory, needs->call.id, scan.word))
            continue;
        for (const enum object_kind *kind = parameter_handles(size); *kind; kind++)
            need_reference(
                &(struct reference){.handle = *kind, .value = scan.word, .direction = FIELD_IN},
                needs);
    }
}

static void need_parameters(struct needs *needs, const cJSON *arguments, const struct roles *roles)
{
    const cJSON *parameter;
    for (int i = 0; (parameter = launch_parameter(arguments, roles, i)); i++) {
        size_t size;
        uint64_t *words = value_words(parameter, &size);
        need_pointees(needs, words, size);
        need_handles(needs, words, size);
        free(words);
    }
    need_earlier(needs, EFFECT_SET_KERNEL_ATTRIBUTE, 0, sets_attribute, NULL);
}

// An uploaded table of pointers needs what they point at.
static void need_table(struct needs *needs, const struct payload *payload)
{
    struct trace *trace = needs->slicer->trace;
    char *bytes = allocate(smaller(payload->size, CHUNK_SIZE));
    size_t size = trace_read_payload(trace, payload, 0, bytes, TABLE_HEAD);
    bool is_table = need_pointees(needs, bytes, size);
    if (!is_table && payload->size > TABLE_HEAD)
        limit_reached(trace,
                      "an upload with no pointer in its first %d bytes was taken to hold none",
                      TABLE_HEAD);
    for (uint64_t offset = size;
         is_table && (size = trace_read_payload(trace, payload, offset, bytes, CHUNK_SIZE));
         offset += size)
        need_pointees(needs, bytes, size);
    free(bytes);
}

static void need_uploaded_pointers(struct needs *needs)
{
    payload_list payloads = trace_payloads(needs->slicer->trace, needs->call.id);
    EACH (payload, &payloads) {
        if (payload->role == PAYLOAD_UPLOAD || payload->role == PAYLOAD_MAPPED ||
            payload->role == PAYLOAD_WRITTEN || payload_is_pair(payload->role))
            need_table(needs, payload);
    }
    free(payloads.items);
}

// Captured work needs its capture's beginning and end, and the events that fork and join its
// streams.
static void need_capture(struct needs *needs, uint64_t graph)
{
    struct slicer *slicer = needs->slicer;
    call_list captured = graph_capture_calls(slicer->trace, &needs->call, graph, slicer->last);
    EACH (call, &captured) {
        if (call->api->kind == KIND_OTHER && call->api->class == CLASS_REPLAYED)
            PUSH(&needs->calls, call->id);
    }
    struct call ending;
    struct call_filter filter = {.thread = captured.count ? captured.items[0].thread : 0,
                                 .first = needs->call.id,
                                 .last = slicer->last,
                                 .effects = KIND_BIT(EFFECT_END_CAPTURE),
                                 .driver = true};
    if (captured.count && trace_find(slicer->trace, filter, &ending))
        PUSH(&needs->calls, ending.id);
    free(captured.items);
}

// Work does, and so does what makes a texture or a tensor map for it.
static bool may_reach_data(const struct api *api)
{
    return KIND_BIT(api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_NODE)) ||
           (api->kind == KIND_OTHER && api->class == CLASS_REPLAYED && !(api->flags & API_OWNED) &&
            api->effect != EFFECT_GRANT_ACCESS && !api_role(api, ROLE_FUNCTION));
}

static void need_for_driver_call(struct needs *needs)
{
    struct trace *trace = needs->slicer->trace;
    const struct call *call = &needs->call;
    const cJSON *arguments = trace_arguments(trace, call);
    struct roles roles;
    roles_from_value(&roles, call->api, arguments);
    struct object context;
    if (trace_object(trace, call->context, &context))
        PUSH(&needs->calls, context.created);
    needs->reads_snapshot =
        needs->slicer->slicing == SLICE_WITH_PIECES && may_reach_data(call->api);
    value_each_reference(call->api, arguments, need_reference, needs);
    if (roles.path[ROLE_GRID_X] && call->kernel)
        need_parameters(needs, arguments, &roles);
    if (needs->slicer->slicing == SLICE_SET_UP)
        return;
    if (call->api->kind == KIND_COPY || call->api->kind == KIND_LAUNCH)
        need_uploaded_pointers(needs);
    uint64_t graph = call->api->effect == EFFECT_END_CAPTURE ? roles.value[ROLE_BUILT_GRAPH]
                                                             : graph_capturing(trace, call);
    if (graph)
        need_capture(needs, graph);
}

bool call_is_set_up(const struct call *outer, const struct call *inner)
{
    bool lazy = inner->api->kind == KIND_LOAD || inner->api->flags & API_OWNED ||
                api_switches_context(inner->api) || inner->api->effect == EFFECT_RETAIN_CONTEXT;
    return inner->api->class != CLASS_REPLAYED || (lazy && outer->api->kind != KIND_LOAD);
}

static void need_for_runtime_call(struct needs *needs)
{
    struct trace *trace = needs->slicer->trace;
    const struct call *call = &needs->call;
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested) {
        if (!call_is_set_up(call, inner) || (inner->code && call->code))
            PUSH(&needs->calls, inner->id);
    }
    free(nested.items);
    struct roles roles;
    struct object global;
    trace_roles(trace, call, &roles);
    if (roles.path[ROLE_SYMBOL] && trace_symbol(trace, call, roles.value[ROLE_SYMBOL], &global))
        PUSH(&needs->calls, global.created);
    if (call->code)
        need_for_driver_call(needs);
}

// What it is put into, and what its pointers lead to.
static void need_for_piece(struct needs *needs, const struct piece *piece)
{
    struct trace *trace = needs->slicer->trace;
    struct object object;
    if (!trace_find(trace, (struct call_filter){.process = piece->process, .first = piece->before},
                    &needs->call))
        return;
    if (trace_object(trace, piece->context, &object))
        PUSH(&needs->calls, object.created);
    if (trace_object(trace, piece->object, &object))
        need_object(needs, &object);
    struct payload payload = piece_payload(piece);
    needs->reads_snapshot = true;
    if (!piece_is_zeros(piece))
        need_table(needs, &payload);
}

// The runtime may make an object inside any call, and that call's own work is over by a cut.
static bool needs_parent(const struct needs *needs, const struct call *outer)
{
    struct trace *trace = needs->slicer->trace;
    bool works = KIND_BIT(outer->api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_HOST_CALL) |
                                               KIND_BIT(KIND_WAIT) | KIND_BIT(KIND_POLL));
    bool is_over = outer->code || (works && !graph_capturing(trace, &needs->call));
    return !call_is_set_up(outer, &needs->call) &&
           !(needs->slicer->slicing == SLICE_SET_UP && is_over);
}

static const struct needs *needs_of(struct slicer *slicer, int64_t id)
{
    struct needs *needs = map_get_pointer(&slicer->needs, id);
    if (needs)
        return needs;
    needs = allocate(sizeof *needs);
    needs->slicer = slicer;
    map_set_pointer(&slicer->needs, id, needs);
    trace_trim(slicer->trace);
    const struct piece *piece = id < 0 ? pieces_find(slicer->trace, slicer->process, id) : NULL;
    if (piece)
        need_for_piece(needs, piece);
    if (piece || !trace_call(slicer->trace, id, &needs->call))
        return needs;
    struct call outer = trace_outermost(slicer->trace, &needs->call);
    if (needs_parent(needs, &outer))
        PUSH(&needs->calls, outer.id);
    if (needs->call.api->domain == DOMAIN_DRIVER)
        need_for_driver_call(needs);
    else
        need_for_runtime_call(needs);
    return needs;
}

id_list slice_close(struct slicer *slicer, const id_list *calls)
{
    id_list closed = {0};
    id_list pending = {0};
    struct map seen = {0};
    struct call start;
    if (trace_find(
            slicer->trace,
            (struct call_filter){.process = slicer->process, .effects = KIND_BIT(EFFECT_INIT)},
            &start))
        PUSH(&pending, start.id);
    EACH (id, calls)
        PUSH(&pending, *id);
    while (pending.count) {
        int64_t id = pending.items[--pending.count];
        if (!id || id > slicer->last || map_get(&seen, id))
            continue;
        map_set(&seen, id, 1);
        PUSH(&closed, id);
        const struct needs *needs = needs_of(slicer, id);
        EACH (needed, &needs->calls)
            PUSH(&pending, *needed);
    }
    free(pending.items);
    map_free(&seen, NULL);
    id_list_sort(&closed);
    return closed;
}

static bool touches(struct slicer *slicer, const struct call *call, struct map *memory, bool add)
{
    bool found = false;
    const struct needs *needs = needs_of(slicer, call->id);
    EACH (object, &needs->memory) {
        found |= map_get(memory, *object) != 0;
        if (add)
            map_set(memory, *object, 1);
    }
    return found;
}

void slice_add_memory(struct slicer *slicer, int64_t call, struct map *memory)
{
    touches(slicer, &(struct call){.id = call}, memory, true);
}

static bool influences(struct slicer *slicer, const struct call *call, struct map *memory)
{
    switch (call->api->kind) {
    case KIND_COPY:
    case KIND_MEMSET:
    case KIND_LAUNCH:
        // What wrote the memory that matters makes the memory that it read matter too.
        if (!touches(slicer, call, memory, false) && !graph_capturing(slicer->trace, call))
            return false;
        touches(slicer, call, memory, true);
        return true;
    case KIND_FREE:
        return touches(slicer, call, memory, false);
    case KIND_ALLOCATE:
    case KIND_LOAD:
    case KIND_DESTROY:
        return false;
    default:
        return !(call->api->flags & API_OWNED);
    }
}

id_list slice_influences(struct slicer *slicer, const id_list *calls, bool everything)
{
    id_list found = {0};
    struct map memory = {0};
    struct map chosen = {0};
    struct call call;
    EACH (id, calls) {
        if (trace_call(slicer->trace, *id, &call))
            touches(slicer, &call, &memory, true);
    }
    struct cursor *cursor = trace_select(
        slicer->trace,
        (struct call_filter){
            .process = slicer->process, .last = slicer->last, .driver = true, .backward = true});
    while (cursor_next(cursor, &call)) {
        if (call.api->class != CLASS_REPLAYED || call.code || !call.returned ||
            (!everything && !influences(slicer, &call, &memory)))
            continue;
        struct call outer = trace_outermost(slicer->trace, &call);
        int64_t unit = call_is_set_up(&outer, &call) ? call.id : outer.id;
        if (!map_get(&chosen, unit))
            PUSH(&found, unit);
        map_set(&chosen, unit, 1);
    }
    cursor_close(cursor);
    if (everything && slicer->slicing == SLICE_WITH_PIECES) {
        EACH (piece, trace_pieces(slicer->trace, slicer->process))
            PUSH(&found, piece_key(piece));
    }
    map_free(&memory, NULL);
    map_free(&chosen, NULL);
    id_list_sort(&found);
    return found;
}

size_t slice_count_outermost(struct trace *trace, const id_list *calls)
{
    size_t count = 0;
    struct call call;
    EACH (id, calls) {
        count += trace_call(trace, *id, &call) && !id_list_has(calls, call.parent);
    }
    return count;
}
