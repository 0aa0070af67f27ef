#include "analysis/model/collectives.h"

bool collective_of(struct trace *trace, const struct call *call, struct collective *collective)
{
    return call->api->flags & API_COLLECTIVE && trace_collective(trace, call->id, collective);
}

bool collective_has_delivery(struct trace *trace, const struct collective *collective)
{
    return collective->state != COLLECTIVE_ABORTED &&
           trace_payload(trace, collective->call, PAYLOAD_UPLOAD, &(struct payload){0});
}

const char *collective_obstacle(struct trace *trace, const struct collective *collective)
{
    const struct communicator *own = trace_communicator(trace, collective);
    if (collective->kind == COLLECTIVE_DEVICE_API)
        return "it lets the program's own kernels reach other ranks, past NCCL's collectives";
    if (!collective_bytes_delivered(collective, own->rank, own->size) ||
        collective->state == COLLECTIVE_FAILED || collective_is_unfinished(collective))
        return NULL;
    if (collective->state == COLLECTIVE_CAPTURED)
        return "it is an NCCL collective inside a CUDA graph, whose data is not recorded. Run the "
               "program without graphs, and record it with --collectives";
    if (collective_has_delivery(trace, collective))
        return NULL;
    return trace_number(trace, "collectives")
               ? "the trace lacks what this NCCL collective delivered"
               : "it is an NCCL collective, whose data comes from other ranks. Record with "
                 "--collectives to keep that";
}

struct transfer_side collective_input(struct trace *trace, const struct collective *collective)
{
    const struct communicator *own = trace_communicator(trace, collective);
    uint64_t size = collective_bytes_read(collective, own->rank, own->size);
    return (struct transfer_side){.space = SPACE_DEVICE,
                                  .base = collective->source,
                                  .region = region_of(collective->source, size)};
}

int collective_sender(struct trace *trace, const struct collective *collective, uint64_t address,
                      uint64_t *source)
{
    const struct communicator *own = trace_communicator(trace, collective);
    uint64_t share = larger(product(collective->count, collective_type_size(collective->type)), 1);
    uint64_t offset = address - collective->target;
    bool is_one_of_many =
        collective->kind == COLLECTIVE_ALL_TO_ALL || collective->kind == COLLECTIVE_SCATTER;
    *source = collective->source + offset % share + (is_one_of_many ? own->rank * share : 0);
    switch (collective->kind) {
    case COLLECTIVE_GATHER:
    case COLLECTIVE_ALL_GATHER:
    case COLLECTIVE_ALL_TO_ALL:
        return (int)smaller(offset / share, own->size - 1);
    case COLLECTIVE_RECEIVE:
        *source = 0;
        return collective->peer;
    default:
        return collective_reduces(collective->kind) ? -1 : collective->peer;
    }
}

void collective_describe(struct text *text, const struct collective *collective)
{
    enum collective_kind kind = collective->kind;
    text_add(text, "%s", collective_name(kind));
    if (collective_sets_up(kind))
        return;
    text_add(text, "(%" PRIu64 " %s", collective->count, collective_type_name(collective->type));
    if (collective_reduces(kind))
        text_add(text, ", %s", collective_reduction_name(collective->reduction));
    if (collective_has_root(kind) || collective_has_peer(kind))
        text_add(text, ", %s %d",
                 kind == COLLECTIVE_SEND      ? "to"
                 : kind == COLLECTIVE_RECEIVE ? "from"
                                              : "root",
                 collective->peer);
    text_add(text, ")");
}

uint64_t communicator_key(const struct communicator *communicator)
{
    return communicator->origin ^ communicator->splits;
}
