#include "replay/worker/footprints/footprint.h"

#include "analysis/model/collectives.h"
#include "replay/worker/footprints/strays.h"

// Of a larger buffer, nothing is assumed: it is a pool whose blocks are not known.
#define LARGEST_ASSUMED (4 * GIB)

static bool is_usable(const struct footprint *footprint, const struct tracked *buffer)
{
    const struct work *work = &footprint->work;
    return tracked_is_live(buffer, work->at.id) ||
           (work->node && tracked_is_live(buffer, work->source.id) &&
            object_is_live(buffer->allocation, work->at.id) &&
            tracker_is_private(footprint->tracker, buffer));
}

static struct given *add_given(struct footprint *footprint, struct given given)
{
    given.buffer = tracker_find(footprint->tracker, footprint->work.source.id, given.pointer);
    given.is_freed = given.buffer && !is_usable(footprint, given.buffer);
    struct tracked *pool =
        given.is_freed && !footprint->work.node
            ? tracker_lend(footprint->tracker, given.buffer, footprint->work.at.id)
            : NULL;
    given.buffer = pool ? pool : given.buffer;
    given.is_freed &= !pool;
    PUSH(&footprint->given, given);
    return &footprint->given.items[footprint->given.count - 1];
}

static void add_use(struct footprint *footprint, const struct given *given)
{
    PUSH(&footprint->uses, (struct use){.buffer = given->buffer,
                                        .part = {given->pointer, given->buffer->span.end},
                                        .parameter = given->parameter,
                                        .is_alone = given->is_alone});
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left;
    const struct use *b = right;
    uint64_t starts[] = {a->part.start + a->buffer->shift, b->part.start + b->buffer->shift};
    int order = compare_addresses(&starts[0], &starts[1]);
    return order ? order : a->parameter - b->parameter;
}

static void cut_into_parts(struct footprint *footprint)
{
    if (!footprint->uses.count)
        return;
    struct use *uses = footprint->uses.items;
    qsort(uses, footprint->uses.count, sizeof *uses, compare_uses);
    size_t kept = 0;
    uint64_t latest = 0;
    for (size_t i = 0; i < footprint->uses.count && kept < TABLE_PARTS; i++) {
        struct use use = uses[i];
        bool continues = kept && uses[kept - 1].buffer == use.buffer;
        if (continues && use.part.start == latest)
            continue;
        latest = use.part.start;
        if (continues)
            uses[kept - 1].part.end = use.part.start;
        else
            use.part.start = use.buffer->span.start;
        uses[kept++] = use;
    }
    footprint->uses.count = kept;
}

static void list_parameters(struct footprint *footprint, const cJSON *arguments,
                            const struct roles *roles)
{
    const struct memory *memory = plan_memory(footprint->worker->plan);
    const cJSON *parameter;
    for (int index = 0; (parameter = launch_parameter(arguments, roles, index)); index++) {
        size_t size;
        uint64_t *words = value_words(parameter, &size);
        for (struct scanner scan = memory_scan(memory, words, size); scanner_next(&scan);) {
            const struct given *given =
                add_given(footprint, (struct given){.pointer = scan.word,
                                                    .parameter = index,
                                                    .is_alone = size == sizeof *words});
            if (given->buffer && !given->is_freed)
                add_use(footprint, given);
        }
        free(words);
    }
    cut_into_parts(footprint);
}

static void add_side(struct footprint *footprint, const struct transfer_side *side,
                     enum access_mode mode)
{
    struct span span = {side->region.address,
                        sum(side->region.address, region_span(&side->region))};
    if (!side_is_linear(side) || !span_size(span))
        return;
    const struct given *given =
        add_given(footprint, (struct given){.pointer = span.start, .parameter = mode == MODE_READ});
    struct tracked *buffer = given->buffer;
    // Pageable memory may lie where an allocation once did.
    if (!buffer || !object_is_live(buffer->allocation, footprint->work.source.id))
        return;
    struct stray stray = {.buffer = buffer,
                          .is_freed = given->is_freed,
                          .span = {given->is_freed ? span.start : buffer->span.end, span.end},
                          .writes = mode == MODE_WRITE};
    if (span_size(stray.span) && (buffer->block || given->is_freed))
        PUSH(&footprint->strays, stray);
    if (given->is_freed)
        return;
    add_use(footprint, given);
    footprint->uses.items[footprint->uses.count - 1].touched[mode] =
        span_overlap(span, buffer->span);
}

// A block that lived within a capture is made anew in each launch of the graph.
static void renew_temporaries(struct footprint *footprint)
{
    const struct capture *capture = tracker_capture(footprint->tracker, &footprint->work.source);
    EACH (use, &footprint->uses) {
        struct tracked *buffer = use->buffer;
        if (capture && buffer->block && buffer->made >= capture->begin && buffer->freed &&
            buffer->freed < capture->end && buffer->renewed != footprint->work.at.id)
            PUSH(&footprint->tracker->fresh, buffer);
        buffer->renewed = footprint->work.at.id;
    }
}

static void drop_freed(tracked_list *fresh, int64_t call)
{
    size_t kept = 0;
    EACH (buffer, fresh) {
        if (tracked_is_live(*buffer, call))
            fresh->items[kept++] = *buffer;
    }
    fresh->count = kept;
}

void footprint_begin(struct footprint *footprint)
{
    const struct call *source = &footprint->work.source;
    const cJSON *arguments = trace_arguments(footprint->worker->trace, source);
    struct roles roles;
    roles_from_value(&roles, source->api, arguments);
    footprint->given.count = footprint->uses.count = footprint->strays.count = 0;
    footprint->transfer = (struct transfer){0};
    footprint->is_doubtful = false;
    footprint->is_kernel = roles.path[ROLE_GRID_X] && source->kernel;
    footprint->is_opaque =
        !footprint->is_kernel && !transfer_describe(&footprint->transfer, &roles);
    struct collective collective;
    if (collective_of(footprint->worker->trace, source, &collective))
        footprint->transfer.src = collective_input(footprint->worker->trace, &collective);
    if (footprint->is_kernel) {
        list_parameters(footprint, arguments, &roles);
    } else if (!footprint->is_opaque) {
        add_side(footprint, &footprint->transfer.dst, MODE_WRITE);
        add_side(footprint, &footprint->transfer.src, MODE_READ);
    }
    drop_freed(&footprint->tracker->fresh, footprint->work.at.id);
    if (footprint->work.node)
        renew_temporaries(footprint);
}

void footprint_fill_table(const struct footprint *footprint, struct table *table)
{
    table->unset_word = footprint->unset_word;
    EACH (use, &footprint->uses) {
        const struct tracked *buffer = use->buffer;
        table->bounds[table->part_count] = (struct table_bounds){
            .start = use->part.start + buffer->shift, .limit = buffer->span.end + buffer->shift};
        table->parts[table->part_count++] = (struct table_part){.may_be_unset = buffer->is_unset};
    }
}

void footprint_read_table(struct footprint *footprint, const struct table *table)
{
    const struct table_part *part = table->parts;
    EACH (use, &footprint->uses) {
        uint64_t back = -use->buffer->shift;
        for (int mode = 0; mode < MODES; mode++)
            use->touched[mode] =
                span_shift((struct span){~part->lowest[mode], part->highest[mode]}, back);
        use->unset = (struct witness){part->unset_pc, part->unset_thread};
        use->unset_address = part->unset_pc ? part->unset_address + back : 0;
        use->crossing_pc = part->crossing_pc;
        use->crossing_mode = part->crossing_mode;
        part++;
    }
    footprint->is_doubtful = table->is_full;
    if (table->stray_count)
        strays_judge(footprint, table);
}

void footprint_assume(struct footprint *footprint)
{
    EACH (use, &footprint->uses) {
        use->is_assumed = !span_size(use_written(use)) && tracked_is_solid(use->buffer) &&
                          span_size(use->part) <= LARGEST_ASSUMED;
        if (use->is_assumed)
            use->touched[MODE_READ] = use->touched[MODE_WRITE] = use->part;
    }
}

struct span use_read(const struct use *use)
{
    return span_join(use->touched[MODE_READ], use->touched[MODE_ATOMIC]);
}

struct span use_written(const struct use *use)
{
    return span_join(use->touched[MODE_WRITE], use->touched[MODE_ATOMIC]);
}

bool footprint_is_download(const struct footprint *footprint)
{
    const struct transfer *transfer = &footprint->transfer;
    if (!side_is_linear(&transfer->dst) || transfer->src.space == SPACE_NONE)
        return false;
    int64_t call = footprint->work.source.id;
    const struct object *target =
        memory_base(plan_memory(footprint->worker->plan), call, transfer->dst.region.address);
    return target && object_is_live(target, call) ? object_kind_is_host_visible(target->kind)
                                                  : transfer->dst.space != SPACE_DEVICE;
}

struct region footprint_downloaded(const struct footprint *footprint)
{
    if (!footprint_is_download(footprint) || footprint->has_failed)
        return (struct region){0};
    struct region region = footprint->transfer.dst.region;
    const struct tracked *target = NULL;
    EACH (use, &footprint->uses)
        target = span_size(use_written(use)) ? use->buffer : target;
    region.address = target
                         ? region.address + target->shift
                         : addresses_translate(&footprint->worker->addresses, NULL, region.address);
    return region;
}

bool footprint_is(const struct footprint *footprint, const cJSON *work)
{
    return footprint->work.at.id == (int64_t)value_number_at(work, "call") &&
           footprint->work.node == (int)value_number_at(work, "node");
}
