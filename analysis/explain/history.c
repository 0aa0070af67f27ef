#include "analysis/explain/history.h"

#include "analysis/model/accesses.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"

#define USES                                                                                       \
    (KIND_BIT(KIND_COPY) | KIND_BIT(KIND_MEMSET) | KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_NODE))

static bool find_in_parameters(const cJSON *arguments, const struct roles *roles,
                               const struct object *buffer, struct buffer_use *use)
{
    const cJSON *parameter;
    bool found = false;
    for (int index = 0; !found && (parameter = launch_parameter(arguments, roles, index));
         index++) {
        size_t size;
        uint64_t *words = value_words(parameter, &size);
        struct scanner scan =
            scan_between(words, size, buffer->value, buffer->value + buffer->size - 1);
        found = scanner_next(&scan);
        *use = (struct buffer_use){.kind = USE_PASSED, .offset = scan.word - buffer->value};
        free(words);
    }
    return found;
}

static bool find_use(struct trace *trace, const struct call *call, const struct object *buffer,
                     struct buffer_use *use)
{
    struct roles roles;
    struct transfer transfer;
    trace_roles(trace, call, &roles);
    if (!transfer_describe(&transfer, &roles))
        return find_in_parameters(trace_arguments(trace, call), &roles, buffer, use);
    bool written = object_holds(buffer, transfer.dst.region.address);
    const struct region *region = written ? &transfer.dst.region : &transfer.src.region;
    *use = (struct buffer_use){.kind = written ? USE_WRITTEN : USE_READ,
                               .offset = region->address - buffer->value,
                               .size = region_span(region)};
    return object_holds(buffer, region->address) &&
           memory_at(trace, call, region->address, &(struct object){0});
}

static bool repeats(const struct buffer_use *a, const struct buffer_use *b)
{
    return a->kind == b->kind && a->offset == b->offset && a->size == b->size &&
           a->call.stack == b->call.stack && a->call.kernel == b->call.kernel;
}

static void add_uses(struct history *history, struct trace *trace, const struct call *failure)
{
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.process = failure->process,
                                                 .first = history->buffer.created,
                                                 .last = failure->id,
                                                 .kinds = USES,
                                                 .driver = true,
                                                 .backward = true});
    struct call call;
    for (int seen = 1; !history->shortened && cursor_next(cursor, &call); seen++) {
        struct buffer_use use;
        size_t count = history->uses.count;
        history->shortened = seen == HISTORY_CALLS_SEARCHED;
        trace_trim(trace);
        if (call.id == failure->id || call.code || !find_use(trace, &call, &history->buffer, &use))
            continue;
        use.call = trace_outermost(trace, &call);
        use.times = 1;
        if (count && repeats(&use, &history->uses.items[count - 1]))
            history->uses.items[count - 1].times++;
        else if (count == MOST_USES)
            history->shortened = true;
        else
            PUSH(&history->uses, use);
    }
    cursor_close(cursor);
}

static void add_bound(struct history *history, struct trace *trace, enum use_kind kind, int64_t id)
{
    struct call call;
    if (trace_call(trace, id, &call))
        PUSH(&history->uses,
             (struct buffer_use){kind, trace_outermost(trace, &call), 0, history->buffer.size, 1});
}

struct pointing {
    const struct object *buffer;
    uint64_t address;
};

static void note_pointer(const struct reference *reference, void *context)
{
    struct pointing *pointing = context;
    if (!reference->handle && object_holds(pointing->buffer, reference->value))
        pointing->address = reference->value;
}

static struct buffer_use describe_failure(const struct history *history, struct trace *trace,
                                          const struct diagnosis *diagnosis)
{
    const struct call *call = &diagnosis->call;
    struct pointing pointing = {&history->buffer, diagnosis->access_address};
    if (!pointing.address)
        value_each_reference(call->api, trace_arguments(trace, call), note_pointer, &pointing);
    uint64_t offset = pointing.address - smaller(pointing.address, history->buffer.value);
    return (struct buffer_use){USE_FAILED, *call, offset, diagnosis->access_size, 1};
}

// A suspect is not known to have failed, and may reach the buffer only through a table.
static void add_suspect(struct history *history, struct trace *trace,
                        const struct diagnosis *diagnosis)
{
    struct call launch;
    EACH (use, &history->uses) {
        if (use->call.id == diagnosis->likeliest)
            return;
    }
    if (trace_call(trace, diagnosis->likeliest, &launch))
        PUSH(&history->uses,
             (struct buffer_use){.kind = USE_PASSED,
                                 .call = launch,
                                 .offset = diagnosis->access_address - history->buffer.value,
                                 .times = 1});
}

static int compare_uses(const void *left, const void *right)
{
    const struct buffer_use *a = left;
    const struct buffer_use *b = right;
    int order = compare_ids(&a->call.id, &b->call.id);
    return order ? order : (int)a->kind - (int)b->kind;
}

struct history history_gather(struct trace *trace, const struct diagnosis *diagnosis)
{
    struct history history = {0};
    if (!trace_object(trace, diagnosis->buffer, &history.buffer))
        return history;
    add_uses(&history, trace, &diagnosis->call);
    add_bound(&history, trace, history.buffer.owner ? USE_LOOKED_UP : USE_ALLOCATED,
              history.buffer.created);
    if (!object_is_live(&history.buffer, diagnosis->call.id))
        add_bound(&history, trace, USE_FREED, history.buffer.destroyed);
    if (diagnosis->likeliest)
        add_suspect(&history, trace, diagnosis);
    else
        PUSH(&history.uses, describe_failure(&history, trace, diagnosis));
    if (history.uses.items)
        qsort(history.uses.items, history.uses.count, sizeof(struct buffer_use), compare_uses);
    return history;
}
