// The check for NaNs. It follows each NaN and each infinity from the work where it began, through
// the buffers that it spreads to.
//
// A NaN is a finding once it reaches the host, or if it has passed through many launches and is
// still there at the end. It reports as `untyped` how many kernels wrote no buffer of a known type.
#include "analysis/model/snapshot/pieces.h"
#include "replay/worker/footprints/floats.h"
#include "replay/worker/footprints/suspects.h"

enum { MANY_LAUNCHES = 8, MOST_INPUTS = 4 };

struct origin {
    struct work work;
    cJSON *evidence;   // until it is reported
    bool is_computed;  // and not uploaded, or a constant
    bool is_guessed;   // its type is
    bool is_older;     // than the trace's cut, and the work only found it
    bool remains;      // at the end
    uint64_t launches; // that it has passed through
};

// What a buffer holds.
struct contents {
    struct tracked *buffer;
    struct {
        struct origin *origin;
        struct span span;
        const struct element_type *type; // NULL if it is only taken to hold them
    } odd[ODDITIES];
    struct work upload; // that wrote it while its type was not known, if its call is not 0
    bool has_met_work;  // since the trace's cut
};

struct state {
    struct map sites;
    struct map contents; // by buffer
    struct floats floats;
    struct map guessed;                  // types, by buffer, for the work at hand
    VECTOR(struct contents *) in_graphs; // of buffers in private pools
    VECTOR(struct origin *) widespread;  // of NaNs that have passed through many launches
    int64_t latest;
    uint64_t untyped;
};

static const struct element_type *type_of(struct state *state, const struct footprint *footprint,
                                          const struct use *use)
{
    const struct element_type *type = floats_type(&state->floats, footprint, use);
    return type ? type : map_get_pointer(&state->guessed, use->buffer->key);
}

static struct contents *contents_of(struct state *state, const struct footprint *footprint,
                                    struct tracked *buffer)
{
    struct contents *contents = map_get_pointer(&state->contents, buffer->key);
    if (!contents) {
        contents = allocate(sizeof *contents);
        contents->buffer = buffer;
        map_set_pointer(&state->contents, buffer->key, contents);
        if (tracker_is_private(footprint->tracker, buffer))
            PUSH(&state->in_graphs, contents);
    }
    return contents;
}

// What a use reads, if that holds such values. In a lent pool, several buffers stand for one place.
static const struct contents *odd_input(struct state *state, const struct footprint *footprint,
                                        const struct use *use, enum oddity kind)
{
    const struct contents *contents = map_get_pointer(&state->contents, use->buffer->key);
    if (use->is_assumed && !type_of(state, footprint, use))
        return NULL;
    if (contents && spans_overlap(contents->odd[kind].span, use_read(use)))
        return contents;
    for (size_t i = state->in_graphs.count;
         tracker_is_lent(footprint->tracker, use->buffer) && i-- > 0;) {
        contents = state->in_graphs.items[i];
        if (!contents->buffer->block != !use->buffer->block &&
            spans_overlap(contents->odd[kind].span, use_read(use)))
            return contents;
    }
    return NULL;
}

// The element of an input that went into one of the output's, as an elementwise kernel with
// broadcasting takes it. False if their shapes do not fit.
static bool find_element(const struct footprint *footprint, const struct use *input,
                         const struct tracked *output, uint64_t *index)
{
    struct block from;
    struct block to;
    struct trace *trace = footprint->worker->trace;
    if (!trace_block(trace, input->buffer->block, &from) ||
        !trace_block(trace, output->block, &to) || !from.type || !to.type ||
        from.shape.rank > to.shape.rank || !shape_is_packed(&to.shape) ||
        span_size(use_read(input)) != from.size)
        return false;
    uint64_t rest = *index;
    *index = 0;
    for (unsigned back = 1; back <= from.shape.rank; back++) {
        uint64_t own = from.shape.sizes[from.shape.rank - back];
        uint64_t size = to.shape.sizes[to.shape.rank - back];
        if (!size || (own != 1 && own != size))
            return false;
        *index += rest % size % own * from.shape.strides[from.shape.rank - back];
        rest /= size;
    }
    return true;
}

// Gives the value that went into the first NaN, if the shapes tell which that is.
static cJSON *describe_input(struct state *state, const struct footprint *footprint,
                             const struct use *use, const struct tracked *output,
                             const struct scan *scan)
{
    const struct element_type *type = floats_type(&state->floats, footprint, use);
    // An input of no known type is taken to have the output's, if that was a guess.
    type = type ? type : map_get_pointer(&state->guessed, output->key);
    struct span read = use_read(use);
    cJSON *input = tracked_describe(use->buffer);
    uint64_t own = type ? span_size(read) / type->size : 0;
    char bytes[16];
    uint64_t index = ~scan->odd[ODD_NAN].first;
    bool is_whole = scan->count * scan->width == span_size(output->span);
    if (own &&
        (own == 1 || own == scan->count ||
         (is_whole && find_element(footprint, use, output, &index))) &&
        !spans_overlap(read, use_written(use)) &&
        probe_read(footprint->probe, bytes,
                   read.start + use->buffer->shift + index % own * type->size, type->size)) {
        struct text value = {0};
        element_format(&value, type, bytes);
        value_add(input, "value", value_from_text(value.data));
        text_free(&value);
    }
    const struct contents *infinity = odd_input(state, footprint, use, ODD_INFINITE);
    if (infinity && !infinity->odd[ODD_INFINITE].origin->is_older)
        value_add(input, "infinite since", work_to_json(&infinity->odd[ODD_INFINITE].origin->work));
    return input;
}

static struct origin *new_origin(const struct work *work, const struct tracked *buffer,
                                 const struct scan *scan, enum oddity kind)
{
    struct origin *origin = allocate(sizeof *origin);
    origin->work = *work;
    origin->is_computed = work->source.api->flags & API_COLLECTIVE;
    if (kind != ODD_NAN)
        return origin;
    origin->evidence = cJSON_CreateObject();
    value_add(origin->evidence, "buffer",
              suspect_describe_span(buffer, floats_odd_span(buffer, scan, kind)));
    value_add(origin->evidence, "nans", value_from_unsigned(scan->odd[kind].count));
    value_add(origin->evidence, "width", value_from_unsigned(scan->width));
    return origin;
}

static void add_inputs(struct state *state, const struct footprint *footprint,
                       struct origin *origin, const struct tracked *output, const struct scan *scan)
{
    cJSON *inputs = cJSON_AddArrayToObject(origin->evidence, "inputs");
    bool are_typed = true;
    EACH (use, &footprint->uses) {
        if (!footprint->is_kernel || !span_size(use_read(use)))
            continue;
        origin->is_computed = true;
        const struct element_type *type = floats_type(&state->floats, footprint, use);
        are_typed &= type != NULL;
        if ((!type || type_has_nans(type)) && cJSON_GetArraySize(inputs) < MOST_INPUTS)
            cJSON_AddItemToArray(inputs, describe_input(state, footprint, use, output, scan));
    }
    value_add(origin->evidence, "inputs are typed", value_from_signed(are_typed));
}

static void report(struct observation *observation, struct origin *origin, int64_t download)
{
    struct state *state = observation->state;
    if (!origin->evidence || !(origin->is_computed || origin->is_older || origin->launches))
        return;
    value_add(origin->evidence, "older", value_from_signed(origin->is_older));
    value_add(origin->evidence, "guessed", value_from_signed(origin->is_guessed));
    value_add(origin->evidence, "launches", value_from_unsigned(origin->launches));
    value_add(origin->evidence, "download", value_from_signed(download));
    suspect_report(
        observation, &state->sites,
        (struct suspect){.work = &origin->work, .is_certain = true, .evidence = origin->evidence});
    origin->evidence = NULL;
}

// For what no kernel has written. The first that takes it tells its type, or else that is guessed.
static void scan_given(struct state *state, struct footprint *footprint, const struct use *use,
                       struct span span, const struct work *upload)
{
    struct contents *contents = contents_of(state, footprint, use->buffer);
    const struct element_type *known = floats_type(&state->floats, footprint, use);
    const struct element_type *type =
        known ? known
              : floats_guess(footprint, use->buffer, span, TRAIT_FLOAT32 | TRAIT_FLOAT64, false);
    struct scan scan =
        type_has_nans(type) ? floats_scan_of(use->buffer, span, type) : (struct scan){0};
    for (int kind = 0; scan.count && kind < ODDITIES; kind++) {
        if ((kind || probe_scan(footprint->probe, &scan, 1)) && scan.odd[kind].count) {
            struct origin *origin =
                new_origin(upload ? upload : &footprint->work, use->buffer, &scan, kind);
            origin->is_guessed = !known;
            origin->is_older = !upload;
            contents->odd[kind].origin = origin;
            contents->odd[kind].span = floats_odd_span(use->buffer, &scan, kind);
            contents->odd[kind].type = type;
        }
    }
}

static void scan_upload(struct state *state, struct footprint *footprint, const struct use *use,
                        struct contents *contents)
{
    struct transfer transfer;
    const struct call *copy = &contents->upload.source;
    transfer_from_value(&transfer, copy->api, trace_arguments(footprint->worker->trace, copy));
    const struct region *target = &transfer.dst.region;
    struct span span = span_overlap(
        use->part, (struct span){target->address, target->address + region_span(target)});
    if (!span_size(span))
        return;
    scan_given(state, footprint, use, span, &contents->upload);
    contents->upload.at.id = 0;
}

// Or the first kernel that passes on a snapshot's NaNs would be blamed for them.
static void scan_snapshot(struct state *state, struct footprint *footprint, const struct use *use)
{
    const struct worker *worker = footprint->worker;
    if (!cut_after(worker->trace, worker->job.process, use->buffer->made) ||
        !tracked_is_solid(use->buffer) ||
        !(footprint->is_kernel || floats_type(&state->floats, footprint, use)))
        return;
    struct contents *contents = contents_of(state, footprint, use->buffer);
    if (!contents->has_met_work && !contents->odd[ODD_NAN].origin)
        scan_given(state, footprint, use, use->buffer->block ? use->buffer->span : use->part, NULL);
    contents->has_met_work = true;
}

static void before_work(struct observation *observation, struct footprint *footprint)
{
    struct state *state = observation->state;
    EACH (buffer, &footprint->tracker->fresh) {
        struct contents *contents = map_get_pointer(&state->contents, (*buffer)->key);
        if (contents)
            *contents = (struct contents){.buffer = *buffer, .has_met_work = true};
    }
    EACH (use, &footprint->uses) {
        scan_snapshot(state, footprint, use);
        struct contents *contents = map_get_pointer(&state->contents, use->buffer->key);
        if (footprint->is_kernel && contents && contents->upload.at.id)
            scan_upload(state, footprint, use, contents);
    }
}

static void note_download(struct observation *observation, struct footprint *footprint)
{
    struct state *state = observation->state;
    EACH (use, &footprint->uses) {
        const struct contents *contents = odd_input(state, footprint, use, ODD_NAN);
        if (!contents || !contents->odd[ODD_NAN].type)
            continue;
        struct scan scan =
            floats_scan_of(use->buffer, span_overlap(use_read(use), contents->odd[ODD_NAN].span),
                           contents->odd[ODD_NAN].type);
        if (probe_scan(footprint->probe, &scan, 1) && scan.odd[ODD_NAN].count)
            report(observation, contents->odd[ODD_NAN].origin, footprint->work.at.id);
    }
}

// One kind of oddity in one piece of work.
struct flow {
    enum oddity kind;
    struct origin *inherited;        // the earliest among the inputs, or NULL
    const struct element_type *type; // of that input
    struct origin *made;
    bool has_spread;
};

static struct flow find_flow(struct state *state, const struct footprint *footprint,
                             enum oddity kind)
{
    struct flow flow = {.kind = kind};
    EACH (use, &footprint->uses) {
        const struct contents *contents = odd_input(state, footprint, use, kind);
        struct origin *origin = contents ? contents->odd[kind].origin : NULL;
        if (origin && (!flow.inherited || origin->work.at.id < flow.inherited->work.at.id)) {
            flow.inherited = origin;
            flow.type = contents->odd[kind].type;
        }
    }
    return flow;
}

// `scan` is NULL for an output of no known type, which is taken to hold what the inputs did.
static void note_output(struct observation *observation, const struct footprint *footprint,
                        const struct use *use, const struct scan *scan, struct flow *flow)
{
    struct state *state = observation->state;
    const struct element_type *type = scan ? type_of(state, footprint, use) : NULL;
    struct span span = scan              ? floats_odd_span(use->buffer, scan, flow->kind)
                       : flow->inherited ? use_written(use)
                                         : (struct span){0};
    struct contents *contents = span_size(span)
                                    ? contents_of(state, footprint, use->buffer)
                                    : map_get_pointer(&state->contents, use->buffer->key);
    if (!contents)
        return;
    __typeof__(&contents->odd[0]) odd = &contents->odd[flow->kind];
    // The bytes between those that were written may hold the old ones still.
    bool is_old =
        odd->origin && span_covers(odd->span, span) && (use->is_assumed || !flow->inherited);
    if (span_covers(use_written(use), odd->span))
        odd->span = (struct span){0};
    odd->span = span_join(odd->span, span);
    if (!span_size(odd->span))
        odd->origin = NULL;
    if (!span_size(span) || (is_old && (use->is_assumed || !footprint->is_kernel)))
        return;
    if (!flow->inherited && !flow->made && scan) {
        flow->made = new_origin(&footprint->work, use->buffer, scan, flow->kind);
        if (flow->kind == ODD_NAN)
            add_inputs(state, footprint, flow->made, use->buffer, scan);
        flow->made->is_guessed = map_get(&state->guessed, use->buffer->key);
    }
    odd->origin = flow->inherited ? flow->inherited : flow->made;
    odd->type = type || footprint->is_kernel ? type : flow->type;
    flow->has_spread |= flow->inherited && scan && footprint->is_kernel;
    if (flow->kind == ODD_NAN && scan && odd->origin &&
        object_kind_is_host_visible(use->buffer->allocation->kind) && footprint->is_kernel)
        report(observation, odd->origin, footprint->work.at.id);
}

static bool is_scanned(struct state *state, const struct footprint *footprint,
                       const struct use *use)
{
    return span_size(use_written(use)) && tracked_is_solid(use->buffer) &&
           type_has_nans(type_of(state, footprint, use));
}

static void note_outputs(struct observation *observation, const struct footprint *footprint,
                         const struct scan *scans)
{
    struct state *state = observation->state;
    // A NaN's inputs are described by where their infinities began, so those change last.
    struct flow flows[] = {find_flow(state, footprint, ODD_NAN),
                           find_flow(state, footprint, ODD_INFINITE)};
    bool has_typed = false, has_untyped = false;
    for (struct flow *flow = flows; flow < flows + ODDITIES; flow++) {
        const struct scan *scan = scans;
        EACH (use, &footprint->uses) {
            if (!span_size(use_written(use)))
                continue;
            bool is_typed = type_of(state, footprint, use) != NULL;
            has_typed |= is_typed;
            has_untyped |= !is_typed;
            if (is_scanned(state, footprint, use))
                note_output(observation, footprint, use, scan++, flow);
            else if (!is_typed && !use->is_assumed)
                note_output(observation, footprint, use, NULL, flow);
            if (!is_typed && !footprint->is_kernel && !flows[ODD_NAN].inherited &&
                !footprint_is_download(footprint) && footprint->transfer.src.space != SPACE_NONE)
                contents_of(state, footprint, use->buffer)->upload = footprint->work;
        }
        if (flow->has_spread && ++flow->inherited->launches == MANY_LAUNCHES &&
            flow->kind == ODD_NAN)
            PUSH(&state->widespread, flow->inherited);
    }
    state->untyped += footprint->is_kernel && has_untyped && !has_typed;
}

// A kernel without arithmetic can only pass NaNs on.
static void guess_types(struct state *state, struct footprint *footprint)
{
    unsigned traits = footprint->traits;
    if (footprint->is_kernel && find_flow(state, footprint, ODD_NAN).inherited)
        traits = TRAIT_FLOAT32 | TRAIT_FLOAT64;
    EACH (use, &footprint->uses) {
        if (!span_size(use_written(use)) || use->is_assumed || use->buffer->block ||
            type_of(state, footprint, use))
            continue;
        const struct element_type *type =
            floats_guess(footprint, use->buffer, use_written(use), traits, true);
        if (type)
            map_set_pointer(&state->guessed, use->buffer->key, (void *)type);
    }
}

static void after_work(struct observation *observation, struct footprint *footprint)
{
    struct state *state = observation->state;
    if (!footprint->is_checked)
        return;
    state->latest = footprint->work.at.id;
    if (footprint_is_download(footprint))
        note_download(observation, footprint);
    guess_types(state, footprint);
    VECTOR(struct scan) scans = {0};
    EACH (use, &footprint->uses) {
        if (is_scanned(state, footprint, use))
            PUSH(&scans,
                 floats_scan_of(use->buffer, use_written(use), type_of(state, footprint, use)));
    }
    if (probe_scan(footprint->probe, scans.items, scans.count))
        note_outputs(observation, footprint, scans.items);
    free(scans.items);
    map_free(&state->guessed, NULL);
}

// A loss scaler lets gradients overflow and skips that step, which may happen to be the last.
static bool has_recovered_before(const struct observation *observation, const struct origin *origin)
{
    const struct state *state = observation->state;
    struct trace *trace = observation->worker->trace;
    EACH (each, &state->widespread) {
        const struct origin *earlier = *each;
        if (!earlier->remains && earlier->work.at.id < origin->work.at.id &&
            trace_operation(trace, &earlier->work.source).backward &&
            trace_operation(trace, &origin->work.source).backward)
            return true;
    }
    return false;
}

static void finish(struct observation *observation)
{
    struct state *state = observation->state;
    struct map_entry entry;
    for (size_t position = 0; map_next(&state->contents, &position, &entry);) {
        const struct contents *contents = (const struct contents *)entry.value;
        struct origin *origin = contents->odd[ODD_NAN].origin;
        if (origin && contents->odd[ODD_NAN].type &&
            tracked_is_live(contents->buffer, state->latest))
            origin->remains = true;
    }
    EACH (origin, &state->widespread) {
        if ((*origin)->remains && !(*origin)->is_guessed &&
            !has_recovered_before(observation, *origin))
            report(observation, *origin, 0);
    }
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "untyped", value_from_unsigned(state->untyped));
    observation_report(observation, finding);
}

OBSERVER(.name = "nan", .state_size = sizeof(struct state), .before_work = before_work,
         .after_work = after_work, .finish = finish);
