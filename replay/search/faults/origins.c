// Finds what wrote a bad value, and where that one had it from.
#include <string.h>

#include "analysis/model/collectives.h"
#include "analysis/model/snapshot/pieces.h"
#include "replay/search/faults/measure.h"
#include "schema/api/transfer.h"

// A loop's last thread block may begin so far past a buffer's end.
#define LARGEST_GAP (4 * KIB)
#define LARGEST_UNDO (256 * MIB)

struct request origins_request(struct fault_search *fault, const struct work *reader,
                               const struct suspect *value)
{
    struct buffer holder = buffer_at(fault->search->trace, reader, value->address);
    cJSON *settings = cJSON_CreateObject();
    value_add(settings, "until", work_to_json(reader));
    cJSON *range = value_append_object(cJSON_AddArrayToObject(settings, "ranges"));
    value_add(range, "address", value_from_address(value->address));
    value_add(range, "size", value_from_unsigned(value->width));
    value_add(range, "from", value_from_signed(buffer_made_after(&holder)));
    // A variable starts with a value that its source gives it.
    if (!*holder.allocation.name)
        value_add(range, "poison", value_from_address(value->value));
    return (struct request){.observer = "history", .settings = settings};
}

// The finding lasts until the next trial.
static const cJSON *run_history(struct fault_search *fault, const struct work *reader,
                                const struct suspect *value, const struct work *graph)
{
    work_trial_run(fault->search,
                   (struct work_trial){.last = reader,
                                       .other = graph,
                                       .each_node = true,
                                       .requests = {origins_request(fault, reader, value)},
                                       .note = "following the bad value"});
    return outcome_finding(&fault->search->outcome, "history", NULL);
}

static bool read_origin(struct fault_search *fault, const struct work *reader,
                        const struct suspect *value, const cJSON *history, struct origin *origin)
{
    struct trace *trace = fault->search->trace;
    *origin = (struct origin){.address = value->address,
                              .holder = buffer_at(trace, reader, value->address)};
    if (!value_at(history, "writer")) {
        bool is_older =
            cut_after(trace, fault->search->process, buffer_made_after(&origin->holder));
        origin->kind = is_older ? ORIGIN_DROPPED : ORIGIN_NOTHING;
        return value_at(history, "untouched") ||
               (is_older && history && *origin->holder.allocation.name &&
                !value_at(history, "after"));
    }
    origin->kind = value_at(history, "host") ? ORIGIN_HOST : ORIGIN_KERNEL;
    origin->work = work_from_json(trace, value_at(history, "writer"));
    if (origin->work.at.api->kind == KIND_GRAPH_LAUNCH && !origin->work.node) {
        history = run_history(fault, reader, value, &origin->work);
        if (value_at(history, "writer"))
            origin->work = work_from_json(trace, value_at(history, "writer"));
    }
    return true;
}

static cJSON *begin_mend(const char *kind, const struct work *writer, uint64_t address,
                         uint64_t size)
{
    cJSON *mend = cJSON_CreateObject();
    value_add(mend, kind, work_to_json(writer));
    value_add(mend, "address", value_from_address(address));
    value_add(mend, "size", value_from_unsigned(size));
    return mend;
}

static void check_upload(struct fault_search *fault, struct origin *origin,
                         const struct suspect *value, const struct region *target)
{
    struct trace *trace = fault->search->trace;
    struct payload payload;
    uint64_t at_call = 0;
    uint64_t offset = origin->address - target->address;
    if (!trace_payload(trace, origin->work.at.id, PAYLOAD_AT_CALL, &payload) ||
        trace_read_payload(trace, &payload, offset, &at_call, value->width) != value->width ||
        at_call == value->value)
        return;
    // An earlier copy in the stream may be meant to fill the source, so only a cure shows a
    // mistake.
    origin->source_changed = fault_search_mend(
        fault, begin_mend("upload", &origin->work, target->address, payload.size), NULL,
        (struct request){0}, "with the bytes that an upload's source held at its call");
    fault->measurement.cure = origin->source_changed ? CURE_UPLOAD : fault->measurement.cure;
}

// These three return the value that the writer had read, if it just passed that on.
static struct suspect follow_collective(struct fault_search *fault, struct origin *origin,
                                        const struct suspect *value,
                                        const struct collective *collective)
{
    struct trace *trace = fault->search->trace;
    struct suspect read = *value;
    bool is_own = collective_sender(trace, collective, origin->address, &read.address) ==
                      trace_communicator(trace, collective)->rank &&
                  read.address;
    origin->kind = is_own ? ORIGIN_COPY : ORIGIN_COLLECTIVE;
    return is_own ? read : (struct suspect){0};
}

static struct suspect follow_copy(struct fault_search *fault, struct origin *origin,
                                  const struct suspect *value, const struct transfer *transfer)
{
    struct buffer source =
        side_is_linear(&transfer->src)
            ? buffer_at(fault->search->trace, &origin->work, transfer->src.region.address)
            : (struct buffer){0};
    bool from_host = side_is_linear(&transfer->src) &&
                     (!source.size || object_kind_is_pinned(source.allocation.kind));
    origin->kind = transfer->src.space == SPACE_NONE ? ORIGIN_MEMSET
                   : from_host                       ? ORIGIN_UPLOAD
                                                     : ORIGIN_COPY;
    const struct region *target = &transfer->dst.region;
    if (region_span(target) != region_bytes(target) ||
        origin->address - target->address + value->width > region_bytes(target))
        return (struct suspect){0};
    struct buffer own = buffer_at(fault->search->trace, &origin->work, target->address);
    if (own.block.id && own.live && !buffer_holds(&own, origin->address)) {
        origin->kind = ORIGIN_OVERRUN;
        origin->overrun = own;
        origin->needed = target->address + region_bytes(target) - own.start;
    }
    struct collective collective;
    if (origin->kind == ORIGIN_UPLOAD &&
        collective_of(fault->search->trace, &origin->work.source, &collective))
        return follow_collective(fault, origin, value, &collective);
    if (origin->kind == ORIGIN_UPLOAD)
        check_upload(fault, origin, value, target);
    struct suspect read = *value;
    uint64_t run;
    read.address = region_locate(&transfer->src.region, origin->address - target->address, &run);
    return origin->kind == ORIGIN_COPY && source.size ? read : (struct suspect){0};
}

// An overrun shows in the instruction's own buffer, or in writes that begin at a buffer's end.
static void check_overrun(struct origin *origin, const struct sighting *sighting,
                          const operand_list *operands)
{
    const struct operand *home = operands_find(operands, sighting->access.home);
    bool was_given = operands_find(operands, origin->address);
    const struct operand *left = home && !was_given ? home : NULL;
    origin->needed = origin->address + sighting->access.size;
    EACH (overrun, &sighting->overruns) {
        const struct operand *operand = operands_find(operands, overrun->buffer);
        if (!operand || overrun->buffer > origin->address ||
            buffer_holds(&operand->buffer, origin->address) ||
            overrun->first > operand->buffer.size + LARGEST_GAP)
            continue;
        bool reaches = origin->address - overrun->buffer < overrun->end;
        if (home ? home == operand : reaches && !was_given) {
            left = operand;
            origin->needed = larger(origin->needed, overrun->buffer + overrun->end);
        }
    }
    if (!left)
        return;
    origin->kind = ORIGIN_OVERRUN;
    origin->overrun = left->buffer;
    origin->needed -= left->buffer.start;
}

// A kernel also owns what a pointer leads to that it has read.
static bool was_pointed_at(const struct origin *origin, const struct sighting *sighting)
{
    EACH (load, &sighting->loads) {
        for (struct scanner scan = scan_likely(load->bytes, load->size); scanner_next(&scan);) {
            if (buffer_holds(&origin->holder, sighting_recorded(sighting, scan.word)))
                return true;
        }
    }
    return *origin->holder.allocation.name;
}

static struct suspect follow_kernel(struct fault_search *fault, struct origin *origin,
                                    const struct suspect *value)
{
    struct sighting sighting = {0};
    watch_run_focused(
        fault->search, &origin->work,
        (struct watch_options){.target = origin->address, .note = "watching the writer"},
        &sighting);
    origin->store = sighting.access;
    operand_list operands = buffers_of_work(fault->search->trace, &origin->work);
    if (sighting.access.size && !was_pointed_at(origin, &sighting))
        check_overrun(origin, &sighting, &operands);
    struct suspect read =
        origin->kind == ORIGIN_KERNEL ? suspect_follow(value, &sighting) : (struct suspect){0};
    free(operands.items);
    sighting_free(&sighting);
    return read;
}

static void undo_overrun(struct fault_search *fault, const struct origin *origin)
{
    if (origin->holder.size <= LARGEST_UNDO &&
        fault_search_mend(
            fault, begin_mend("undo", &origin->work, origin->holder.start, origin->holder.size),
            &origin->work, (struct request){0}, "with the overrun undone"))
        fault->measurement.cure = CURE_UNDO;
}

// Outside a graph, a tensor is the one that lies at its address when the work is issued.
static bool is_stale(struct trace *trace, const struct work *reader, const struct origin *origin)
{
    struct buffer written = buffer_at(trace, &origin->work, origin->address);
    return reader->node && !origin->work.node && origin->holder.block.id && written.live &&
           written.block.id > origin->holder.block.id;
}

void origins_find(struct fault_search *fault, const cJSON *history)
{
    struct trace *trace = fault->search->trace;
    struct measurement *measurement = &fault->measurement;
    struct suspect value = measurement->value;
    value.value = measurement->at_start;
    const struct work *reader = &fault->work;
    while (value.address && buffer_at(trace, reader, value.address).size) {
        if (measurement->origin_count == MOST_ORIGINS) {
            limit_reached(trace, "the value was followed back through only %d writers",
                          MOST_ORIGINS);
            return;
        }
        struct origin *origin = &measurement->origins[measurement->origin_count];
        if (!read_origin(fault, reader, &value,
                         history ? history : run_history(fault, reader, &value, NULL), origin))
            return;
        measurement->origin_count++;
        const struct call *source = &origin->work.source;
        struct transfer transfer;
        if (origin->kind != ORIGIN_KERNEL)
            return;
        if (transfer_from_value(&transfer, source->api, trace_arguments(trace, source)))
            value = follow_copy(fault, origin, &value, &transfer);
        else if (source->kernel)
            value = follow_kernel(fault, origin, &value);
        else
            return;
        if (origin->kind == ORIGIN_OVERRUN)
            undo_overrun(fault, origin);
        origin->is_stale = is_stale(trace, reader, origin);
        if (origin->is_stale)
            return;
        reader = &origin->work;
        history = NULL;
    }
}
