#include "tracer/inject/effects.h"

#include "base/driver.h"
#include "tracer/inject/activity.h"
#include "tracer/inject/facts.h"
#include "tracer/inject/frameworks/torch.h"
#include "tracer/inject/images.h"
#include "tracer/inject/memory/copies.h"
#include "tracer/inject/memory/graphs.h"
#include "tracer/inject/memory/memory.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/peek.h"

void effects_prepare(struct traced_thread *thread, struct open_call *call, const void *parameters)
{
    if (call->api->domain == DOMAIN_DRIVER)
        memory_prepare(thread, call, parameters);
}

void effects_before(struct traced_thread *thread, struct open_call *call, const void *parameters)
{
    const struct api *api = call->api;
    if (api->domain != DOMAIN_DRIVER)
        return;
    memory_before(thread, call, parameters);
    if (api->kind == KIND_LAUNCH)
        facts_check_parameters(thread, native_role(api, ROLE_PARAMETERS, parameters, peek),
                               call->parameter_count);
}

static void after_failure(struct traced_thread *thread, const struct open_call *call,
                          const void *parameters, int code)
{
    const struct api *api = call->api;
    if (call->nested_failure || api->flags & API_PROBE || code == CUDA_ERROR_NOT_READY ||
        code == CUDA_ERROR_DEINITIALIZED || api_result_is_sticky(code))
        return;
    struct roles roles;
    roles_from_native(&roles, api, parameters, peek);
    facts_send_limits(thread, api, &roles, code);
    if (api->kind == KIND_COPY)
        copies_record_failed(thread, &roles);
    if (api->kind == KIND_LOAD)
        images_send(thread, &roles, false);
}

static void after_allocation(struct traced_thread *thread, const struct api *api,
                             const void *parameters, const struct roles *roles, uint64_t context)
{
    uint64_t size = api->flags & API_OWNED ? facts_send_global_size(thread, api, parameters)
                                           : roles_allocated_size(roles);
    torch_attach(thread);
    if (api->memory != OBJECT_RESERVATION)
        pointers_note_allocation(channel_pointers(), roles->value[ROLE_ADDRESS], size);
    memory_note_allocation(thread, api, parameters, size, context);
}

// Returns whether the call's work went into a graph.
static bool after_success(struct traced_thread *thread, const struct api *api,
                          const void *parameters, uint64_t context)
{
    uint64_t graph = 0;
    bool captured = streams_may_capture() && api->kind != KIND_DESTROY &&
                    api_role(api, ROLE_STREAM) &&
                    streams_is_capturing(streams_of_call(api, parameters), &graph);
    if (graph && captured)
        channel_send_note(thread, RECORD_FACT, graph, FACT_CAPTURED_INTO);
    if (captured)
        facts_ask_direction(thread, api, parameters);
    if (KIND_BIT(api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_WAIT) | KIND_BIT(KIND_POLL)))
        return captured;

    struct roles roles;
    roles_from_native(&roles, api, parameters, peek);
    if (api->kind == KIND_LOAD)
        images_send(thread, &roles, true);
    else if (api->kind == KIND_ALLOCATE)
        after_allocation(thread, api, parameters, &roles, context);
    else if (roles.value[ROLE_EXECUTABLE])
        graphs_note_change(thread, api, &roles);
    else if (api_destroyed_kind(api) == OBJECT_MODULE)
        kernels_forget();
    return captured;
}

void effects_after(struct traced_thread *thread, struct open_call *call, const void *parameters,
                   int code, uint64_t context)
{
    const struct api *api = call->api;
    bool captured = false;
    if (call->is_nccls) {
        if (api->parameters && parameters && code && api->kind != KIND_LOAD)
            after_failure(thread, call, parameters, code);
        else if (api->parameters && parameters && !code && api->domain == DOMAIN_DRIVER)
            facts_send_work_of_nccl(thread, api, parameters);
        return;
    }
    if (api->domain == DOMAIN_DRIVER)
        streams_count_captures(api, code);
    if (api->parameters && parameters && code)
        after_failure(thread, call, parameters, code);
    else if (api->parameters && parameters && api->domain == DOMAIN_DRIVER &&
             api->class == CLASS_REPLAYED)
        captured = after_success(thread, api, parameters, context);
    if (api->domain == DOMAIN_DRIVER && (parameters || !api->parameters))
        memory_after(thread, call, parameters, code, captured);
}

void effects_of_context_end(struct traced_thread *thread, uint64_t context)
{
    activity_flush();
    kernels_forget();
    memory_end_context(context);
    if (thread->depth)
        channel_send_note(thread, RECORD_CONTEXT_END, context, "");
}
