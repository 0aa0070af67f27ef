// The walk goes backward, and keeps for each stream a time: the work of calls that had returned by
// then has finished. Times, and not ids, tell that, as another thread may add work during a wait.
#include "analysis/model/order.h"

#include <cuda.h>

#include "analysis/model/collectives.h"
#include "analysis/model/graphs.h"
#include "analysis/model/limits.h"
#include "analysis/model/memory.h"
#include "base/map.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"

#define NEVER INT64_MIN
#define ALWAYS INT64_MAX

struct context {
    int64_t finished;          // all its streams
    int64_t blocking_finished; // those that the legacy stream waits for
    int64_t legacy_finished;
    int64_t created;
    bool awaited, blocking_awaited, legacy_awaited; // likewise, for order_at_wait()
};

struct stream {
    struct context *context;
    bool legacy, blocking;
    int64_t finished;
    int64_t created;
    bool awaited;
};

struct order {
    struct trace *trace;
    struct call from;
    struct cursor *cursor;
    int64_t seen;
    int64_t earliest;     // of the calls to look at
    bool only_stragglers; // are left: calls that other threads made during the waits
    struct map contexts;  // by object
    struct map streams;
    struct map events; // a handle to the time by which its latest record is known to be reached
    bool only_awaited;
    struct map awaited_events; // by handle, until their record is met
};

static void raise_to(int64_t *time, int64_t value)
{
    *time = value > *time ? value : *time;
}

static struct context *context_of(struct order *order, int64_t id)
{
    struct context *context = map_get_pointer(&order->contexts, id);
    if (context)
        return context;
    struct object object = {0};
    trace_object(order->trace, id, &object);
    context = allocate(sizeof *context);
    *context =
        (struct context){.finished = object_is_live(&object, order->from.id) ? NEVER : ALWAYS,
                         .blocking_finished = NEVER,
                         .legacy_finished = NEVER,
                         .created = object.created};
    map_set_pointer(&order->contexts, id, context);
    return context;
}

static struct stream describe_stream(struct order *order, const struct call *call, uint64_t handle)
{
    struct stream stream = {.context = context_of(order, call->context),
                            .legacy = handle == (uintptr_t)CU_STREAM_LEGACY,
                            .blocking = handle == (uintptr_t)CU_STREAM_PER_THREAD,
                            .finished = NEVER};
    struct object object;
    struct call creator;
    if (stream.legacy || stream.blocking ||
        !trace_handle(order->trace, call, OBJECT_STREAM, handle, &object) ||
        !trace_call(order->trace, object.created, &creator))
        return stream;
    stream.context = context_of(order, object.context);
    stream.blocking = api_role(creator.api, ROLE_FLAGS) &&
                      !(trace_role(order->trace, &creator, ROLE_FLAGS) & CU_STREAM_NON_BLOCKING);
    stream.created = object.created;
    return stream;
}

static struct stream *stream_of(struct order *order, const struct call *call,
                                const struct roles *roles)
{
    uint64_t handle = larger(api_stream(call->api, roles->value[ROLE_STREAM]), 1);
    const uint64_t parts[] = {
        handle,
        handle <= (uintptr_t)CU_STREAM_PER_THREAD ? call->context : 0,
        handle == (uintptr_t)CU_STREAM_PER_THREAD ? call->thread : 0,
    };
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    struct stream *stream = map_get_pointer(&order->streams, key);
    // Before a stream's creation, its handle means another.
    if (stream && stream->created < call->id)
        return stream;
    stream = stream ? stream : allocate(sizeof *stream);
    *stream = describe_stream(order, call, handle);
    map_set_pointer(&order->streams, key, stream);
    return stream;
}

static bool has_finished(const struct stream *stream, const struct call *call)
{
    const struct context *context = stream->context;
    int64_t time = stream->finished;
    raise_to(&time, context->finished);
    raise_to(&time, stream->blocking ? context->blocking_finished : NEVER);
    raise_to(&time, stream->legacy ? context->legacy_finished : NEVER);
    return call->start + call->duration <= time;
}

static void finish_stream(struct stream *stream, const struct call *call)
{
    raise_to(&stream->finished, call->start);
    if (stream->legacy)
        raise_to(&stream->context->blocking_finished, call->start);
}

// A stream has come to the work of this call, so what that had to wait for has finished.
static void reach_work(struct stream *stream, const struct call *call)
{
    finish_stream(stream, call);
    if (stream->blocking)
        raise_to(&stream->context->legacy_finished, call->start);
}

static void reach_event(struct order *order, uint64_t event, const struct call *call)
{
    map_set(&order->events, event, larger(map_get(&order->events, event), larger(call->start, 1)));
}

// The one that a call names, or else its current one. NULL if the trace lacks it.
static struct context *named_context(struct order *order, const struct call *call,
                                     const struct roles *roles)
{
    struct object named = {.id = call->context};
    if (roles->value[ROLE_CONTEXT] &&
        !trace_handle(order->trace, call, OBJECT_CONTEXT, roles->value[ROLE_CONTEXT], &named))
        return NULL;
    return context_of(order, named.id);
}

static void finish_context(struct order *order, const struct call *call, const struct roles *roles)
{
    struct context *context = named_context(order, call, roles);
    if (context)
        raise_to(&context->finished, call->start);
}

static void await_context(struct order *order, const struct call *call, const struct roles *roles)
{
    struct context *context = named_context(order, call, roles);
    if (context)
        context->awaited = true;
}

static void await_stream(struct stream *stream)
{
    stream->awaited = true;
    stream->context->blocking_awaited |= stream->legacy;
}

// What waits for a call's work waits for all that this work has to wait for.
static void await_work(struct stream *stream)
{
    await_stream(stream);
    stream->context->legacy_awaited |= stream->blocking;
}

static bool is_awaited(const struct stream *stream)
{
    const struct context *context = stream->context;
    return stream->awaited || context->awaited || (stream->blocking && context->blocking_awaited) ||
           (stream->legacy && context->legacy_awaited);
}

static bool condition_holds(const struct api_wait *wait, const struct roles *roles,
                            struct memory_kinds kinds)
{
    uint64_t address = roles->value[ROLE_ADDRESS];
    struct transfer transfer;
    if (wait->address != ROLE_ADDRESS) {
        const struct transfer_side *side =
            wait->address == ROLE_SRC ? &transfer.src : &transfer.dst;
        if (!transfer_describe(&transfer, roles) || !side_is_linear(side) ||
            !region_bytes(&side->region))
            return false;
        address = side->region.address;
        // An address that the call declares as the device's may be memory that the trace lacks.
        if (side->space == SPACE_DEVICE && kinds.at(kinds.context, address) == OBJECT_NONE)
            return false;
    }
    return wait->kinds & KIND_BIT(kinds.at(kinds.context, address));
}

enum wait_target order_wait_of(const struct api *api, const struct roles *roles,
                               struct memory_kinds kinds)
{
    for (size_t i = 0; i < api->wait_count; i++) {
        if (!api->waits[i].kinds || condition_holds(&api->waits[i], roles, kinds))
            return api->waits[i].target;
    }
    return WAIT_NONE;
}

struct moment {
    struct trace *trace;
    const struct call *call;
};

static enum object_kind recorded_kind(const void *context, uint64_t address)
{
    const struct moment *moment = context;
    const struct call *call = moment->call;
    struct object object;
    if (!memory_at(moment->trace, call, address, &object))
        return OBJECT_NONE;
    // A free waits for the context that owns the memory, which need not be the current one.
    bool foreign = call->api->kind == KIND_FREE && object.context != call->context;
    return foreign ? OBJECT_OTHER : object.kind;
}

enum wait_target order_recorded_wait(struct trace *trace, const struct call *call)
{
    struct roles roles;
    trace_roles(trace, call, &roles);
    return order_wait_of(call->api, &roles,
                         (struct memory_kinds){recorded_kind, &(struct moment){trace, call}});
}

static void note_record(struct order *order, const struct call *call, const struct roles *roles)
{
    int64_t reached = (int64_t)map_get(&order->events, roles->value[ROLE_EVENT]);
    map_remove(&order->events, roles->value[ROLE_EVENT]);
    if (graph_capturing(order->trace, call))
        return;
    bool awaited = reached && call->start + call->duration <= reached;
    struct stream *stream = roles->path[ROLE_STREAM] ? stream_of(order, call, roles) : NULL;
    if (stream && (awaited || has_finished(stream, call)))
        reach_work(stream, call);
    else if (awaited)
        finish_context(order, call, roles);
}

static bool is_empty_transfer(const struct call *call, const struct roles *roles)
{
    struct transfer transfer;
    return (call->api->kind == KIND_COPY || call->api->kind == KIND_MEMSET) &&
           transfer_describe(&transfer, roles) && !region_bytes(&transfer.dst.region);
}

// Returns whether the work is pending.
static bool note_work(struct order *order, const struct call *call, const struct roles *roles,
                      enum wait_target wait)
{
    if (graph_capturing(order->trace, call) || is_empty_transfer(call, roles))
        return false;
    struct stream *stream = stream_of(order, call, roles);
    bool finished = wait == WAIT_STREAM || has_finished(stream, call);
    bool called_back = call->api->kind == KIND_HOST_CALL &&
                       trace_host_call_ran(order->trace, call->id, order->from.id);
    if (finished || called_back || wait == WAIT_EARLIER_WORK)
        reach_work(stream, call);
    return !finished && call->api->kind != KIND_HOST_CALL;
}

// Returns whether the call is pending work.
static bool note_call(struct order *order, const struct call *call)
{
    const struct api *api = call->api;
    bool work = KIND_BIT(api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_HOST_CALL));
    bool of_event = api->effect == EFFECT_RECORD_EVENT || api->effect == EFFECT_AWAIT_EVENT;
    if (call->code || !(work || of_event || api->wait_count))
        return false;
    struct roles roles;
    trace_trim(order->trace);
    trace_roles(order->trace, call, &roles);
    struct memory_kinds kinds = {recorded_kind, &(struct moment){order->trace, call}};
    enum wait_target wait = call->returned ? order_wait_of(api, &roles, kinds) : WAIT_NONE;
    if (work)
        return note_work(order, call, &roles, wait);
    if (wait == WAIT_CONTEXT)
        finish_context(order, call, &roles);
    else if (wait == WAIT_STREAM)
        finish_stream(stream_of(order, call, &roles), call);
    else if (api->effect == EFFECT_RECORD_EVENT)
        note_record(order, call, &roles);
    else if (wait == WAIT_EVENT ||
             (api->effect == EFFECT_AWAIT_EVENT && !graph_capturing(order->trace, call) &&
              has_finished(stream_of(order, call, &roles), call)))
        reach_event(order, roles.value[ROLE_EVENT], call);
    return false;
}

static void follow_awaited_event(struct order *order, const struct call *call)
{
    struct roles roles;
    trace_roles(order->trace, call, &roles);
    if (!map_get(&order->awaited_events, roles.value[ROLE_EVENT]))
        return;
    map_remove(&order->awaited_events, roles.value[ROLE_EVENT]);
    if (roles.path[ROLE_STREAM])
        await_work(stream_of(order, call, &roles));
    else
        await_context(order, call, &roles);
}

static bool is_seen_to_finish(struct order *order, const struct call *call)
{
    struct collective collective;
    if (call->api->kind == KIND_HOST_CALL)
        return trace_host_call_ran(order->trace, call->id, order->from.id);
    return collective_of(order->trace, call, &collective) &&
           collective.state == COLLECTIVE_FINISHED;
}

// For a call that note_call() has seen. Returns whether it holds up the wait.
static bool note_awaited(struct order *order, const struct call *call, bool is_pending_work)
{
    const struct api *api = call->api;
    struct collective collective;
    bool holds_stream = api->kind == KIND_HOST_CALL || api->effect == EFFECT_AWAIT_EVENT ||
                        api->effect == EFFECT_AWAIT_VALUE;
    // A send delivers nothing, and so is an empty copy.
    if (collective_of(order->trace, call, &collective)) {
        if (!collective_is_unfinished(&collective) && collective.state != COLLECTIVE_FINISHED)
            return false;
        holds_stream = !collective_sets_up(collective.kind);
    }
    bool is_record = api->effect == EFFECT_RECORD_EVENT;
    if (call->code || call->start > order->from.start ||
        !(is_pending_work || holds_stream || is_record) || graph_capturing(order->trace, call))
        return false;
    if (is_record) {
        follow_awaited_event(order, call);
        return false;
    }
    struct roles roles;
    trace_roles(order->trace, call, &roles);
    struct stream *stream = stream_of(order, call, &roles);
    if (is_seen_to_finish(order, call)) {
        reach_work(stream, call);
        return false;
    }
    if (has_finished(stream, call) || !is_awaited(stream))
        return false;
    await_work(stream);
    if (api->effect == EFFECT_AWAIT_EVENT)
        map_set(&order->awaited_events, roles.value[ROLE_EVENT], true);
    return true;
}

static void select_before(struct order *order, int64_t id, int64_t ended_after)
{
    // No call has the id -1, whereas 0 would mean no bound.
    order->cursor = trace_select(order->trace, (struct call_filter){.process = order->from.process,
                                                                    .last = id > 1 ? id - 1 : -1,
                                                                    .ended_after = ended_after,
                                                                    .driver = true,
                                                                    .backward = true});
}

// Once every context has been waited for, nearly all earlier calls can be passed over.
static void skip_finished_calls(struct order *order, const struct call *call)
{
    int64_t time = ALWAYS;
    struct map_entry entry;
    for (size_t position = 0; map_next(&order->contexts, &position, &entry);) {
        const struct context *context = (const struct context *)entry.value;
        if (context->created < call->id && context->finished < time)
            time = context->finished;
    }
    if (time == NEVER)
        return;
    cursor_close(order->cursor);
    select_before(order, trace_thread_count(order->trace) > 1 ? call->id : 0, time);
    order->only_stragglers = true;
}

struct order *order_at_call(struct trace *trace, const struct call *call)
{
    struct order *order = allocate(sizeof *order);
    *order = (struct order){.trace = trace, .from = *call};
    context_of(order, call->context);
    struct cursor *contexts = trace_select_kind(trace, call->process, OBJECT_CONTEXT);
    for (struct object context; cursor_next_object(contexts, &context);)
        context_of(order, context.id);
    cursor_close(contexts);
    select_before(order, call->id, 0);
    return order;
}

struct order *order_at_work(struct trace *trace, const struct call *call)
{
    struct order *order = order_at_call(trace, call);
    struct roles roles;
    trace_roles(trace, call, &roles);
    reach_work(stream_of(order, call, &roles), call);
    return order;
}

struct order *order_at_wait(struct trace *trace, const struct call *call, enum wait_target target)
{
    struct order *order = order_at_call(trace, call);
    order->only_awaited = true;
    struct roles roles;
    trace_roles(trace, call, &roles);
    if (target == WAIT_EVENT)
        map_set(&order->awaited_events, roles.value[ROLE_EVENT], true);
    else if (target == WAIT_CONTEXT)
        await_context(order, call, &roles);
    else if (KIND_BIT(call->api->kind) & KINDS_OF_WORK)
        await_work(stream_of(order, call, &roles));
    else
        await_stream(stream_of(order, call, &roles));
    return order;
}

void order_stop_at(struct order *order, int64_t call)
{
    order->earliest = call;
}

bool order_next_pending(struct order *order, struct call *call)
{
    while (order->seen <= ORDER_CALLS_SEARCHED && cursor_next(order->cursor, call)) {
        // A program that hangs may have polled any number of times.
        if (order->only_awaited && call->code == CUDA_ERROR_NOT_READY)
            continue;
        if (call->id < order->earliest || ++order->seen > ORDER_CALLS_SEARCHED)
            break;
        bool is_pending = note_call(order, call);
        if (order->only_awaited ? note_awaited(order, call, is_pending) : is_pending)
            return true;
        if (call->api->wait_count && !order->only_stragglers)
            skip_finished_calls(order, call);
    }
    return false;
}

bool order_end(struct order *order)
{
    bool whole = order->seen <= ORDER_CALLS_SEARCHED;
    if (!whole)
        limit_reached(order->trace, "only the last %d driver calls were searched for pending work",
                      ORDER_CALLS_SEARCHED);
    cursor_close(order->cursor);
    map_free(&order->contexts, free);
    map_free(&order->streams, free);
    map_free(&order->events, NULL);
    map_free(&order->awaited_events, NULL);
    free(order);
    return whole;
}
