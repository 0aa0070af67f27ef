#include "tracer/inject/memory/memory.h"

#include <cupti.h>

#include "base/driver.h"
#include "tracer/inject/facts.h"
#include "tracer/inject/memory/areas.h"
#include "tracer/inject/memory/batches.h"
#include "tracer/inject/memory/copies.h"
#include "tracer/inject/memory/gates.h"
#include "tracer/inject/memory/graphs.h"
#include "tracer/inject/memory/host_calls.h"
#include "tracer/inject/memory/looks.h"
#include "tracer/inject/memory/managed.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/peek.h"

#define MEMSET_GRACE (10 * MILLISECOND)

// Of the thread's latest call that has any. Such calls do not nest.
static _Thread_local struct touches touches;

static uint64_t role_of(const struct api *api, enum role role, const void *parameters)
{
    return native_role(api, role, parameters, peek);
}

static bool describe(struct transfer *transfer, const struct api *api, const void *parameters)
{
    struct roles roles;
    roles_from_native(&roles, api, parameters, peek);
    return transfer_describe(transfer, &roles);
}

static void add_side(struct traced_thread *thread, const struct transfer_side *side, bool writes)
{
    if (side_is_linear(side))
        mapped_add_touch(
            thread, &touches,
            (struct touch){side->region.address, region_span(&side->region), .writes = writes});
}

static void find_touches(struct traced_thread *thread, const struct open_call *call,
                         const void *parameters)
{
    const struct api *api = call->api;
    struct transfer transfer;
    touches.count = 0;
    if (api->kind == KIND_LAUNCH) {
        mapped_find_in_parameters(thread, kernels_find(thread, call->function),
                                  role_of(api, ROLE_PARAMETERS, parameters),
                                  role_of(api, ROLE_EXTRA, parameters), &touches);
    } else if (api->kind == KIND_GRAPH_LAUNCH) {
        graphs_find_touches(role_of(api, ROLE_EXECUTABLE, parameters), &touches);
    } else if (api->effect == EFFECT_MOVE_PAGES) {
        managed_find_prefetched(thread, api, parameters, &touches);
    } else if (describe(&transfer, api, parameters)) {
        add_side(thread, &transfer.src, false);
        add_side(thread, &transfer.dst, true);
    }
}

void memory_prepare(struct traced_thread *thread, struct open_call *call, const void *parameters)
{
    const struct api *api = call->api;
    call->latest_token = marks_latest();
    if (!mapped_any() || !(KIND_BIT(api->kind) & KINDS_OF_WORK || api->effect == EFFECT_MOVE_PAGES))
        return;
    find_touches(thread, call, parameters);
    if (!touches.count)
        return;
    call->has_touches = !streams_is_capturing(streams_of_call(api, parameters), &(uint64_t){0});
    if (call->has_touches)
        mapped_lock();
}

static struct extent freed_by(const struct api *api, const void *parameters)
{
    uint64_t address = role_of(api, ROLE_ADDRESS, parameters);
    return (struct extent){address, sum(address, larger(role_of(api, ROLE_SIZE, parameters), 1))};
}

static bool frees_host_memory(const struct api *api)
{
    return api->kind == KIND_FREE && api->memory != OBJECT_RESERVATION && mapped_any();
}

void memory_before(struct traced_thread *thread, struct open_call *call, const void *parameters)
{
    const struct api *api = call->api;
    if (call->has_touches)
        call->copies_results = looks_before_work(
            thread, &touches, streams_identity(thread, streams_of_call(api, parameters)));
    if (frees_host_memory(api) &&
        mapped_describe(freed_by(api, parameters).start, &(struct allocation){0})) {
        looks_before_free(thread, freed_by(api, parameters));
        mapped_begin_free(freed_by(api, parameters));
        call->frees = true;
    }
    if (api->kind == KIND_TEARDOWN && mapped_any())
        looks_before_free(thread, (struct extent){0, UINT64_MAX});
    if (api->kind != KIND_GRAPH_LAUNCH && api->kind != KIND_HOST_CALL)
        return;
    uint64_t stream = streams_of_call(api, parameters);
    if (streams_is_capturing(stream, &(uint64_t){0}))
        return;
    if (api->kind == KIND_HOST_CALL)
        host_calls_add(thread, stream, ENTER_CALLBACK, NULL, 0);
    else
        graphs_before_launch(thread, role_of(api, ROLE_EXECUTABLE, parameters), stream);
}

static void queue_mark(struct traced_thread *thread, uint64_t token, uint64_t stream)
{
    if (marks_queue(token, stream))
        return;
    if (streams_wait(stream))
        marks_set(token);
    else if (!api_result_is_sticky(driver.cuStreamQuery((CUstream)stream)))
        channel_send_note(thread, RECORD_WARNING, 0,
                          "the tracer could not learn when work on pinned or managed memory "
                          "ended, so the trace may lack its data");
}

// Returns whether the call has waited for its stream.
static bool after_transfer(struct traced_thread *thread, struct open_call *call,
                           const void *parameters)
{
    const struct api *api = call->api;
    struct transfer transfer;
    if (!describe(&transfer, api, parameters))
        return false;
    uint64_t stream = streams_of_call(api, parameters);
    enum copy_timing timing = api->flags & API_ASYNC ? COPY_IS_QUEUED : COPY_IS_OVER;
    enum residence target = ON_DEVICE;
    if (api->kind == KIND_COPY) {
        // A replay's own results would be overwritten with those of the recording.
        enum residence source = call->copies_results
                                    ? copies_residence(&transfer.src)
                                    : copies_record_side(thread, PAYLOAD_UPLOAD, &transfer.src,
                                                         &transfer.dst, stream, timing);
        target = copies_record_side(thread, PAYLOAD_READBACK, &transfer.dst, &transfer.src, stream,
                                    timing);
        facts_send_direction(thread, &transfer, source, target);
    }
    if (call->token && api->kind == KIND_COPY && timing == COPY_IS_OVER)
        marks_set(call->token);
    else if (call->token)
        queue_mark(thread, call->token, stream);
    if (call->has_touches && timing == COPY_IS_OVER) {
        marks_await(call->token, MEMSET_GRACE);
        if (marks_passed(call->token))
            looks_take_in(thread, &touches);
    }
    return timing == COPY_IS_OVER || target == PAGEABLE;
}

static void check_alias(struct traced_thread *thread, const void *parameters)
{
    const cuMemHostGetDevicePointer_v2_params *asked = parameters;
    if (asked->pdptr && *asked->pdptr != (uintptr_t)asked->p)
        channel_send_note(thread, RECORD_WARNING, 0,
                          "pinned memory has another address on the GPU; what kernels read through "
                          "that address is not recorded");
}

// Returns whether the call has waited for any work.
static bool after_success(struct traced_thread *thread, struct open_call *call,
                          const void *parameters, bool captured)
{
    const struct api *api = call->api;
    if (mapped_any() && (api->effect == EFFECT_AWAIT_VALUE || api->effect == EFFECT_WRITE_VALUE))
        gates_note_call(thread, api, parameters, captured);
    if (api->effect == EFFECT_GET_ALIAS)
        check_alias(thread, parameters);
    if (captured || (api->class != CLASS_REPLAYED && !api->wait_count))
        return false;
    if (api->flags & API_BATCH)
        batches_record(thread, api, parameters);
    else if (api->kind == KIND_COPY || (api->kind == KIND_MEMSET && call->has_touches))
        return after_transfer(thread, call, parameters);
    else if (api->kind == KIND_GRAPH_LAUNCH)
        graphs_after_launch(thread, role_of(api, ROLE_EXECUTABLE, parameters),
                            streams_of_call(api, parameters));
    else if (api->kind == KIND_HOST_CALL && mapped_any())
        host_calls_add(thread, streams_of_call(api, parameters), LEAVE_CALLBACK, NULL, 0);
    if (call->token && api->kind != KIND_HOST_CALL)
        queue_mark(thread, call->token, streams_of_call(api, parameters));
    return api->wait_count && !(api->flags & API_BATCH);
}

void memory_after(struct traced_thread *thread, struct open_call *call, const void *parameters,
                  int code, bool captured)
{
    const struct api *api = call->api;
    if (call->frees)
        mapped_end_free(freed_by(api, parameters), !code);
    if (code && call->token)
        marks_set(call->token);
    bool has_waited = !code && after_success(thread, call, parameters, captured);
    thread->has_waited |= has_waited;
    // The payloads of a load are its images.
    if (api->class == CLASS_REPLAYED && api->kind != KIND_LOAD)
        gates_poll(thread);
    if (call->has_touches && call->token)
        managed_let_finish(&touches, call->token);
    if (has_waited)
        looks_after_wait(thread, api_ordered_by_exit(api) ? UINT64_MAX : call->latest_token);
}

// Mappings, pools and a module's variables may lie in host or managed memory too.
static enum object_kind ask_kind(uint64_t address)
{
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    driver.cuPointerGetAttributes(2, names, (void *[]){&type, &managed}, address);
    return managed ? OBJECT_MANAGED : type == CU_MEMORYTYPE_HOST ? OBJECT_REGISTERED : OBJECT_NONE;
}

void memory_note_allocation(struct traced_thread *thread, const struct api *api,
                            const void *parameters, uint64_t size, uint64_t context)
{
    uint64_t address = role_of(api, ROLE_ADDRESS, parameters);
    enum object_kind kind = api->memory;
    bool is_asked = kind == OBJECT_MAPPING || kind == OBJECT_POOLED || kind == OBJECT_GLOBAL;
    kind = is_asked ? ask_kind(address) : kind;
    if (!address || !object_kind_is_host_visible(kind))
        return;
    if (kind == OBJECT_MANAGED && !facts_managed_memory_is_shared()) {
        channel_send_note(
            thread, RECORD_WARNING, 0,
            "host writes to managed memory are not recorded: this GPU lacks concurrent access");
        return;
    }
    if (is_asked)
        channel_send_note(thread, RECORD_FACT, true, FACT_HOST_VISIBLE);
    mapped_add(&(struct allocation){
        .range = {address, sum(address, size)},
        .context = is_asked || api->flags & API_OWNED ? 0 : context,
        .source = kind == OBJECT_MANAGED  ? FROM_MANAGED
                  : kind == OBJECT_PINNED ? FROM_DRIVER
                                          : FROM_PROGRAM,
        .is_global = api->flags & API_OWNED,
        .is_io =
            api->memory == OBJECT_REGISTERED &&
            ((const cuMemHostRegister_v2_params *)parameters)->Flags & CU_MEMHOSTREGISTER_IOMEMORY,
        .may_move = api->memory != OBJECT_PINNED && api->memory != OBJECT_MAPPING,
    });
}

void memory_end_context(uint64_t context)
{
    mapped_end_context(context);
    areas_end_context(context);
}
