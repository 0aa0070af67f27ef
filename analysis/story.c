#include "analysis/story.h"

#include "analysis/reach.h"
#include "base/numbers.h"
#include "schema/transfer.h"

#define USES                                                                                       \
    (KIND_BIT(KIND_COPY) | KIND_BIT(KIND_MEMSET) | KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_NODE))

static bool find_in_parameters(const cJSON *arguments, const struct roles *roles,
                               const struct object *buffer, struct episode *episode)
{
    const cJSON *parameter;
    bool found = false;
    for (int index = 0; !found && (parameter = launch_parameter(arguments, roles, index));
         index++) {
        size_t size;
        uint64_t *words = value_words(parameter, &size);
        for (size_t i = 0; !found && i < size / sizeof *words; i++) {
            found = object_holds(buffer, words[i]);
            *episode = (struct episode){.kind = EPISODE_PASSED, .offset = words[i] - buffer->value};
        }
        free(words);
    }
    return found;
}

static bool find_use(struct trace *trace, const struct call *call, const struct object *buffer,
                     struct episode *episode)
{
    struct roles roles;
    struct transfer transfer;
    trace_roles(trace, call, &roles);
    if (!transfer_describe(&transfer, &roles))
        return find_in_parameters(trace_arguments(trace, call), &roles, buffer, episode);
    bool written = object_holds(buffer, transfer.dst.region.address);
    const struct region *region = written ? &transfer.dst.region : &transfer.src.region;
    *episode = (struct episode){.kind = written ? EPISODE_WRITTEN : EPISODE_READ,
                                .offset = region->address - buffer->value,
                                .size = region_span(region)};
    return object_holds(buffer, region->address);
}

static bool repeats(const struct episode *a, const struct episode *b)
{
    return a->kind == b->kind && a->offset == b->offset && a->size == b->size &&
           a->call.stack == b->call.stack && a->call.kernel == b->call.kernel;
}

static void add_uses(struct story *story, struct trace *trace, const struct call *failure)
{
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = failure->process,
                                                                     .first = story->buffer.created,
                                                                     .last = failure->id,
                                                                     .kinds = USES,
                                                                     .driver = true,
                                                                     .backward = true});
    struct call call;
    for (int seen = 1; !story->shortened && cursor_next(cursor, &call); seen++) {
        struct episode use;
        size_t count = story->episodes.count;
        story->shortened = seen == STORY_CALLS_SEARCHED;
        trace_trim(trace);
        if (call.id == failure->id || call.code || !find_use(trace, &call, &story->buffer, &use))
            continue;
        use.call = trace_outermost(trace, &call);
        use.times = 1;
        if (count && repeats(&use, &story->episodes.items[count - 1]))
            story->episodes.items[count - 1].times++;
        else if (count == MOST_USES)
            story->shortened = true;
        else
            PUSH(&story->episodes, use);
    }
    cursor_close(cursor);
}

static void add_bound(struct story *story, struct trace *trace, enum episode_kind kind, int64_t id)
{
    struct call call;
    if (trace_call(trace, id, &call))
        PUSH(&story->episodes,
             (struct episode){kind, trace_outermost(trace, &call), 0, story->buffer.size, 1});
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

static struct episode describe_failure(const struct story *story, struct trace *trace,
                                       const struct diagnosis *diagnosis)
{
    const struct call *call = &diagnosis->call;
    struct pointing pointing = {&story->buffer, diagnosis->access_address};
    if (!pointing.address)
        value_each_reference(call->api, trace_arguments(trace, call), note_pointer, &pointing);
    uint64_t offset = pointing.address - smaller(pointing.address, story->buffer.value);
    return (struct episode){EPISODE_FAILED, *call, offset, diagnosis->access_size, 1};
}

static int compare_episodes(const void *left, const void *right)
{
    const struct episode *a = left;
    const struct episode *b = right;
    int order = compare_ids(&a->call.id, &b->call.id);
    return order ? order : (int)a->kind - (int)b->kind;
}

struct story story_tell(struct trace *trace, const struct diagnosis *diagnosis)
{
    struct story story = {0};
    if (!trace_object(trace, diagnosis->buffer, &story.buffer))
        return story;
    add_uses(&story, trace, &diagnosis->call);
    add_bound(&story, trace, story.buffer.owner ? EPISODE_LOOKED_UP : EPISODE_ALLOCATED,
              story.buffer.created);
    if (!object_is_live(&story.buffer, diagnosis->call.id))
        add_bound(&story, trace, EPISODE_FREED, story.buffer.destroyed);
    PUSH(&story.episodes, describe_failure(&story, trace, diagnosis));
    qsort(story.episodes.items, story.episodes.count, sizeof(struct episode), compare_episodes);
    return story;
}
