#include "replay/search/readbacks.h"

#include "analysis/model/accesses.h"
#include "analysis/model/graphs.h"
#include "analysis/model/memory.h"
#include "schema/api/transfer.h"

enum { MOST_REPLAYS = 5, WRITERS_NAMED = 3 };

struct readbacks replay_readbacks(const struct outcome *outcome)
{
    struct readbacks readbacks = {0};
    EACH_FINDING (finding, outcome, READBACKS) {
        int64_t call = (int64_t)value_number_at(finding, "call");
        if (call && (!readbacks.first_call || call < readbacks.first_call)) {
            readbacks.first_call = call;
            readbacks.first_address = value_number_at(finding, "address");
            value_read_bytes(value_at(finding, "digest"), &readbacks.first_digest,
                             sizeof readbacks.first_digest);
        }
        readbacks.equal += (int64_t)value_number_at(finding, "equal");
        readbacks.different += (int64_t)value_number_at(finding, "different");
        readbacks.unchecked += (int64_t)value_number_at(finding, "unchecked");
        readbacks.after_zeros += (int64_t)value_number_at(finding, "after zeros");
    }
    return readbacks;
}

struct agreement replay_recheck(struct trace *trace, const struct job *job,
                                const struct readbacks *first)
{
    struct job again = *job;
    again.quiet = true;
    again.until = trace_outermost_id(trace, first->first_call);
    struct agreement agreement = {.replays = 1};
    for (bool got_there = true;
         got_there && !agreement.varies && agreement.replays < MOST_REPLAYS;) {
        struct outcome repeat = {0};
        trial_run(trace, &again, &repeat);
        struct readbacks next = replay_readbacks(&repeat);
        got_there = repeat.progress.ending == ENDING_FINISHED && !outcome_stop(&repeat, trace).code;
        outcome_free(&repeat);
        agreement.replays += got_there;
        agreement.varies = got_there && (next.first_call != first->first_call ||
                                         !digest_equal(next.first_digest, first->first_digest));
    }
    return agreement;
}

struct sharing {
    struct trace *trace;
    const struct call *call;
    bool found;
};

static void note_shared_memory(const struct reference *reference, void *context)
{
    struct sharing *sharing = context;
    sharing->found |=
        reference->direction & FIELD_IN &&
        (reference->handle
             ? reference->handle == OBJECT_PHYSICAL || reference->handle == OBJECT_POOL
             : memory_at(sharing->trace, sharing->call, reference->value, &(struct object){0}));
}

// Of the calls that a replay leaves out, only those that export memory are given any.
bool replay_find_export(struct trace *trace, const struct call *readback, struct call *call)
{
    struct sharing sharing = {.trace = trace, .call = call};
    struct cursor *cursor = trace_select(
        trace,
        (struct call_filter){.process = readback->process, .last = readback->id, .driver = true});
    while (!sharing.found && cursor_next(cursor, call)) {
        if (call->api->class == CLASS_INERT && !(call->api->flags & API_OF_NCCL) &&
            call->returned && !call->code)
            value_each_reference(call->api, trace_arguments(trace, call), note_shared_memory,
                                 &sharing);
        trace_trim(trace);
    }
    cursor_close(cursor);
    if (sharing.found)
        *call = trace_outermost(trace, call);
    return sharing.found;
}

static bool copies_to(struct trace *trace, const struct call *call, uint64_t address,
                      struct region *source)
{
    struct roles roles;
    struct transfer transfer;
    trace_roles(trace, call, &roles);
    if (!transfer_describe(&transfer, &roles) || transfer.src.space == SPACE_NONE ||
        address - transfer.dst.region.address >= region_span(&transfer.dst.region))
        return false;
    *source = transfer.src.region;
    return true;
}

static bool points_into(struct trace *trace, const struct call *kernel, const struct call *at,
                        uint64_t address)
{
    pointer_list pointers = accesses_of_parameters(trace, kernel, at);
    bool found = false;
    EACH (pointer, &pointers)
        found |= pointer->state == POINTER_LIVE && object_holds(&pointer->object, address);
    free(pointers.items);
    return found;
}

// From its last node to its first, and through a copy to that copy's source.
static void add_writers_in_graph(struct trace *trace, const struct call *launch, uint64_t address,
                                 id_list *writers)
{
    call_list contents = graph_contents(trace, launch);
    size_t before = writers->count;
    struct region source;
    for (size_t i = contents.count; i-- > 0 && writers->count < WRITERS_NAMED;) {
        const struct call *node = &contents.items[i];
        if (node->kernel && points_into(trace, node, launch, address))
            PUSH(writers, node->id);
        else if (writers->count == before && copies_to(trace, node, address, &source))
            address = source.address;
    }
    if (writers->count == before)
        PUSH(writers, launch->id);
    free(contents.items);
}

id_list replay_readback_writers(struct trace *trace, const struct readbacks *readbacks)
{
    uint64_t address = readbacks->first_address;
    struct call call;
    struct region source;
    id_list writers = {0};
    if (!trace_call(trace, readbacks->first_call, &call))
        return writers;
    if (copies_to(trace, &call, address, &source))
        return accesses_find_writers(trace, &call, source.address, region_span(&source),
                                     WRITERS_NAMED);
    if (call.api->kind == KIND_GRAPH_LAUNCH)
        add_writers_in_graph(trace, &call, address, &writers);
    // A result is compared at the call that waited for its writers.
    id_list awaited = trace_waits(trace, call.id);
    for (size_t i = awaited.count; i-- > 0 && writers.count < WRITERS_NAMED;) {
        struct call work;
        if (!trace_call(trace, awaited.items[i], &work))
            continue;
        if (work.api->kind == KIND_GRAPH_LAUNCH)
            add_writers_in_graph(trace, &work, address, &writers);
        else if (work.api->kind == KIND_LAUNCH || copies_to(trace, &work, address, &source))
            PUSH(&writers, work.id);
    }
    free(awaited.items);
    return writers.count ? writers : accesses_find_writers(trace, &call, address, 1, WRITERS_NAMED);
}
