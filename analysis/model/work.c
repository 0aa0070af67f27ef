#include "analysis/model/work.h"

#include "analysis/model/graphs.h"
#include "analysis/model/imports.h"
#include "analysis/model/memory.h"
#include "schema/api/transfer.h"

struct captures {
    bool is_known;
    bool exist;
};

static void release_nothing(void *cache)
{
    (void)cache;
}

bool work_has_captures(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct captures), release_nothing};
    struct captures *captures = trace_cache(trace, &kind);
    if (!captures->is_known)
        captures->exist =
            trace_find(trace, (struct call_filter){.effects = KIND_BIT(EFFECT_BEGIN_CAPTURE)},
                       &(struct call){0});
    captures->is_known = true;
    return captures->exist;
}

// The last driver call of its kind among those nested in it, or else the call itself.
static struct call driver_call_of(struct trace *trace, const struct call *call)
{
    struct call found = *call;
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested) {
        if (api_real_kind(inner->api) == api_real_kind(call->api))
            found = *inner;
    }
    free(nested.items);
    return found;
}

uint64_t work_captured_into(struct trace *trace, const struct call *call)
{
    if (!work_has_captures(trace))
        return 0;
    struct call made = driver_call_of(trace, call);
    uint64_t graph = graph_capturing(trace, &made);
    if (!graph && made.api->flags & API_OF_NCCL)
        trace_fact(trace, made.id, FACT_NCCL_CAPTURED_INTO, &graph);
    return graph;
}

static bool is_on_host(struct trace *trace, const struct object *object)
{
    struct call creator;
    if (object->kind != OBJECT_POOLED && object->kind != OBJECT_MAPPING)
        return object_kind_is_pinned(object->kind);
    return trace_call(trace, object->created, &creator) && allocation_is_on_host(trace, &creator);
}

// Whether the tracer would have kept the host data of this copy.
static bool has_its_payloads(struct trace *trace, const struct call *call)
{
    return !(call->api->flags & API_OF_NCCL) && !graph_capturing(trace, call) &&
           !trace_number(trace, "reduced from") && !trace_cut(trace, call->process);
}

// SPACE_HOST or SPACE_DEVICE, or SPACE_ANY if the trace does not tell. `role` is that of the
// payload which the side has if it is the host's.
static enum space find_space(struct trace *trace, const struct call *call,
                             const struct transfer_side *side, enum payload_role role)
{
    if (side->space != SPACE_ANY)
        return side->space == SPACE_HOST ? SPACE_HOST : SPACE_DEVICE;
    uint64_t address = side->region.address;
    const struct object *object = memory_find(memory_of(trace, call->process), call->id, address);
    if (object && object_is_live(object, call->id))
        return is_on_host(trace, object) ? SPACE_HOST : SPACE_DEVICE;
    if (trace_payload(trace, call->id, role, &(struct payload){0}))
        return SPACE_HOST;
    if (has_its_payloads(trace, call))
        return SPACE_DEVICE;
    return imports_may_hold(trace, call, address) ? SPACE_ANY : SPACE_HOST;
}

// For a trace that lacks the driver's answer, the memory model and the payloads stand in.
static bool infer_direction(struct trace *trace, const struct call *call,
                            const struct transfer *transfer, enum work_kind *direction)
{
    enum space source = find_space(trace, call, &transfer->src, PAYLOAD_UPLOAD);
    enum space target = find_space(trace, call, &transfer->dst, PAYLOAD_READBACK);
    *direction = work_kind_of_copy(source == SPACE_HOST, target == SPACE_HOST);
    return source != SPACE_ANY && target != SPACE_ANY;
}

bool work_direction(struct trace *trace, const struct call *call, enum work_kind *direction)
{
    struct transfer transfer;
    if (!transfer_as_made(&transfer, call->api, trace_arguments(trace, call)))
        return false;
    if (!transfer_is_by_address(&transfer)) {
        *direction = transfer.src.space == SPACE_NONE
                         ? WORK_MEMSET
                         : work_kind_of_copy(transfer.src.space == SPACE_HOST,
                                             transfer.dst.space == SPACE_HOST);
        return true;
    }
    struct call made = driver_call_of(trace, call);
    if (made.id != call->id)
        return !made.span && work_direction(trace, &made, direction);
    if (call->code || !call->returned || call->api->domain != DOMAIN_DRIVER ||
        !region_bytes(&transfer.dst.region))
        return false;
    uint64_t told;
    if (!trace_fact(trace, call->id, FACT_DIRECTION, &told))
        return infer_direction(trace, call, &transfer, direction);
    if (told < WORK_HOST_TO_DEVICE || told > WORK_HOST_TO_HOST)
        return false;
    *direction = told;
    return true;
}
