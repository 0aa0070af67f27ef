// The check for two accesses to the same bytes, one of them a write, with no order between them:
// on two streams, on two branches of a graph, or by the host and a pending upload.
//
// It reports the later `work`, the `other`, and their `overlaps`. footprints/delay.h tries them.
#include "analysis/model/order.h"
#include "replay/worker/footprints/delay.h"

// Of each stream, so many accesses are remembered, and so many uploads from pinned memory.
enum { MOST_ACCESSES = 4096, MOST_UPLOADS = 64, MOST_OVERLAPS = 16, MOST_RIVALS = 4 };

#define LARGEST_SMALL_UPLOAD (64 * KIB)

struct access {
    struct tracked *buffer;
    struct span span;
    enum access_mode mode;
    int64_t call, source;
    int node;
    bool is_blocking; // an upload that may return just before its last bytes have arrived
};

struct stream {
    uint64_t key;
    struct access accesses[MOST_ACCESSES];
    size_t count;        // of all that it has had
    struct map finished; // by stream: the latest call there that this one is known to come after
};

struct upload {
    struct work work;
    struct payload payload;
    struct tracked *target;
    uint64_t address; // in that
};

struct state {
    struct map sites;
    VECTOR(struct stream *) streams;
    struct upload uploads[MOST_UPLOADS];
    size_t upload_count;
    struct map downloaded; // pinned buffers that the GPU has written
    bool has_host_calls;
    struct delays delays;
};

static struct stream *stream_of(struct state *state, const struct footprint *footprint)
{
    const struct call *call = &footprint->work.at;
    uint64_t handle = larger(footprint->stream, (uintptr_t)CU_STREAM_LEGACY);
    const uint64_t parts[] = {handle, call->context,
                              handle == (uintptr_t)CU_STREAM_PER_THREAD ? call->thread : 0};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    EACH (stream, &state->streams) {
        if ((*stream)->key == key)
            return *stream;
    }
    struct stream *stream = allocate(sizeof *stream);
    stream->key = key;
    return PUSH(&state->streams, stream);
}

// Counts back from the latest. NULL past the earliest that is remembered.
static const struct access *recall(const struct stream *stream, size_t back)
{
    return back < smaller(stream->count, MOST_ACCESSES)
               ? &stream->accesses[(stream->count - 1 - back) % MOST_ACCESSES]
               : NULL;
}

static struct span conflict(const struct access *access, const struct use *use)
{
    struct span found = {0};
    for (enum access_mode mode = 0; mode < MODES; mode++) {
        if (access->buffer->allocation == use->buffer->allocation &&
            (mode != access->mode || mode == MODE_WRITE))
            found = span_join(found, span_overlap(access->span, use->touched[mode]));
    }
    return found;
}

static bool conflicts(const struct access *access, const struct footprint *footprint)
{
    EACH (use, &footprint->uses) {
        if (span_size(conflict(access, use)))
            return true;
    }
    return false;
}

// Asks the order model, and remembers what it learns of that stream's later work too.
static bool is_pending(const struct footprint *footprint, struct stream *own,
                       const struct stream *other, int64_t call)
{
    struct order *order = order_at_work(footprint->worker->trace, &footprint->work.at);
    order_stop_at(order, call);
    struct map pending = {0};
    for (struct call earlier; order_next_pending(order, &earlier);)
        map_set(&pending, earlier.id, true);
    order_end(order);
    const struct access *access;
    for (size_t back = 0; (access = recall(other, back)) && access->call >= call; back++) {
        if (!map_get(&pending, access->call)) {
            map_set(&own->finished, other->key, access->call);
            break;
        }
    }
    bool found = map_get(&pending, call);
    map_free(&pending, NULL);
    return found;
}

static bool is_same_work(const struct access *a, const struct access *b)
{
    return a->call == b->call && a->node == b->node;
}

// `back` leads to the rival's latest access that conflicts.
static void report(struct observation *observation, const struct footprint *footprint,
                   const struct stream *stream, size_t back)
{
    struct state *state = observation->state;
    const struct access *rival = recall(stream, back);
    struct work other = work_of(footprint->worker->trace, rival->call, rival->node, rival->source);
    cJSON *evidence = cJSON_CreateObject();
    value_add(evidence, "other", work_to_json(&other));
    value_add(evidence, "excused", value_from_signed(rival->is_blocking));
    cJSON *overlaps = cJSON_AddArrayToObject(evidence, "overlaps");
    for (const struct access *access;
         (access = recall(stream, back)) && is_same_work(access, rival); back++) {
        EACH (use, &footprint->uses) {
            struct span span = conflict(access, use);
            if (!span_size(span) || cJSON_GetArraySize(overlaps) == MOST_OVERLAPS)
                continue;
            cJSON *overlap = suspect_describe_span(use->buffer, span);
            value_add(overlap, "earlier", tracked_describe(access->buffer));
            value_add(overlap, "writes", value_from_signed(spans_overlap(span, use_written(use))));
            value_add(overlap, "other reads", value_from_signed(access->mode == MODE_READ));
            value_add(overlap, "address", value_from_address(span.start));
            cJSON_AddItemToArray(overlaps, overlap);
        }
    }
    const uint64_t place[] = {other.source.stack, other.source.kernel};
    suspect_report(observation, &state->sites,
                   (struct suspect){.work = &footprint->work,
                                    .detail = hash_bytes(place, sizeof place, 0),
                                    .evidence = evidence});
}

static bool is_unordered(const struct footprint *footprint, struct stream *own,
                         const struct stream *other, const struct access *access)
{
    if (other != own)
        return is_pending(footprint, own, other, access->call);
    const struct node *nodes = footprint->nodes->list.items;
    return !nodes_are_ordered(&nodes[access->node - 1], &nodes[footprint->work.node - 1]);
}

static void look_for_rivals(struct observation *observation, const struct footprint *footprint,
                            struct stream *own, const struct stream *other)
{
    const struct access *access;
    const struct access *asked = NULL;
    int rivals = 0;
    for (size_t back = 0; rivals < MOST_RIVALS && (access = recall(other, back)); back++) {
        if (other == own ? access->call != footprint->work.at.id
                         : access->call <= (int64_t)map_get(&own->finished, other->key))
            return;
        if ((asked && is_same_work(asked, access)) || !conflicts(access, footprint))
            continue;
        asked = access;
        rivals++;
        if (is_unordered(footprint, own, other, access))
            report(observation, footprint, other, back);
    }
}

static bool was_pending_at_call(struct trace *trace, const struct call *at, int64_t call)
{
    struct order *order = order_at_call(trace, at);
    order_stop_at(order, call);
    bool found = false;
    for (struct call earlier; order_next_pending(order, &earlier);)
        found = earlier.id == call;
    order_end(order);
    return found;
}

// `other` shows the host's other bytes: a later upload from there, or the same one at its call.
static void report_upload(struct observation *observation, const struct upload *upload,
                          const struct tracked *source, const struct work *other, uint64_t size)
{
    struct state *state = observation->state;
    cJSON *evidence = cJSON_CreateObject();
    value_add(evidence, "other", work_to_json(other));
    value_add(evidence, "pinned", tracked_describe(source));
    value_add(evidence, "target",
              suspect_describe_span(upload->target,
                                    (struct span){upload->address, upload->address + size}));
    suspect_report(observation, &state->sites,
                   (struct suspect){.work = &upload->work,
                                    .detail = other->at.id == upload->work.at.id,
                                    .evidence = evidence});
}

static void compare_uploads(struct observation *observation, const struct upload *upload,
                            const struct tracked *source)
{
    struct state *state = observation->state;
    struct trace *trace = observation->worker->trace;
    struct payload at_call;
    if (trace_payload(trace, upload->work.at.id, PAYLOAD_AT_CALL, &at_call))
        report_upload(observation, upload, source, &upload->work, at_call.size);
    for (size_t back = 1; back <= smaller(state->upload_count, MOST_UPLOADS); back++) {
        const struct upload *earlier = &state->uploads[(state->upload_count - back) % MOST_UPLOADS];
        if (earlier->payload.address != upload->payload.address)
            continue;
        if (!digest_equal(earlier->payload.digest, upload->payload.digest) &&
            was_pending_at_call(trace, &upload->work.at, earlier->work.at.id))
            report_upload(observation, earlier, source, &upload->work,
                          smaller(earlier->payload.size, upload->payload.size));
        break;
    }
    state->uploads[state->upload_count++ % MOST_UPLOADS] = *upload;
}

// Downloads and host functions change pinned memory in the order of their streams.
static void follow_pinned(struct observation *observation, const struct footprint *footprint)
{
    struct state *state = observation->state;
    EACH (use, &footprint->uses) {
        if (object_kind_is_pinned(use->buffer->allocation->kind) && span_size(use_written(use)))
            map_set(&state->downloaded, use->buffer->key, true);
    }
    if (footprint->is_kernel || footprint->work.node || footprint->uses.count != 2)
        return;
    const struct use *target = &footprint->uses.items[0];
    const struct tracked *source = footprint->uses.items[1].buffer;
    if (!object_kind_is_pinned(source->allocation->kind) || state->has_host_calls ||
        map_get(&state->downloaded, source->key) || !footprint->is_checked)
        return;
    payload_list payloads = trace_payloads(footprint->worker->trace, footprint->work.at.id);
    EACH (payload, &payloads) {
        if (payload->role == PAYLOAD_UPLOAD && payload->size == span_size(use_written(target)))
            compare_uploads(observation,
                            &(struct upload){.work = footprint->work,
                                             .payload = *payload,
                                             .target = target->buffer,
                                             .address = use_written(target).start},
                            source);
    }
    free(payloads.items);
}

static void remember(struct stream *stream, const struct footprint *footprint)
{
    const struct work *work = &footprint->work;
    const struct transfer *transfer = &footprint->transfer;
    bool is_blocking = side_is_linear(&transfer->src) && !work->node &&
                       !api_role(work->at.api, ROLE_STREAM) && footprint->uses.count == 1;
    // cuFFT counts on a small one to have arrived.
    if (is_blocking && region_bytes(&transfer->dst.region) <= LARGEST_SMALL_UPLOAD)
        return;
    EACH (use, &footprint->uses) {
        for (enum access_mode mode = 0; mode < MODES; mode++) {
            if (span_size(use->touched[mode]))
                stream->accesses[stream->count++ % MOST_ACCESSES] =
                    (struct access){.buffer = use->buffer,
                                    .span = use->touched[mode],
                                    .mode = mode,
                                    .call = work->at.id,
                                    .source = work->source.id,
                                    .node = work->node,
                                    .is_blocking = is_blocking};
        }
    }
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    state->has_host_calls |= step->call.api->kind == KIND_HOST_CALL;
}

static void before_work(struct observation *observation, struct footprint *footprint)
{
    struct state *state = observation->state;
    if (suspects_to_try(observation))
        delays_before(&state->delays, observation, footprint);
}

static void after_work(struct observation *observation, struct footprint *footprint)
{
    struct state *state = observation->state;
    if (suspects_to_try(observation)) {
        delays_after(&state->delays, observation, footprint);
        return;
    }
    struct stream *own = stream_of(state, footprint);
    EACH (other, &state->streams) {
        // A graph that runs whole may order streams with its events, unknown to the order model.
        if (footprint->is_opaque && footprint->work.at.api->kind == KIND_GRAPH_LAUNCH)
            (*other)->count = 0;
        if (footprint->is_checked &&
            (*other != own || (footprint->nodes && footprint->nodes->has_branches)))
            look_for_rivals(observation, footprint, own, *other);
    }
    if (footprint->is_checked)
        remember(own, footprint);
    follow_pinned(observation, footprint);
}

OBSERVER(.name = "races", .state_size = sizeof(struct state), .before = before,
         .before_work = before_work, .after_work = after_work);
