#include "tools/cutrace/formats/work.h"

#include "base/numbers.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/traceback.h"

enum { SUSPECTS_SHOWN = 10 };

static bool is_launch(const struct call *call)
{
    return call->api->kind == KIND_LAUNCH || call->api->kind == KIND_GRAPH_LAUNCH;
}

void work_describe_group(struct text *text, struct trace *trace, const struct work_group *group)
{
    const struct call *call = &group->first;
    struct operation operation = trace_operation(trace, call);
    work_add_name(text, trace, call);
    if (*operation.name)
        text_add(text, " for %s", operation.name);
    if (group->count > 1)
        text_add(text, ", %zu %s from call %" PRId64 " to %" PRId64, group->count,
                 is_launch(call) ? "launches" : "times", trace_outermost_id(trace, call->id),
                 trace_outermost_id(trace, group->last.id));
    else
        text_add(text, ", call %" PRId64, trace_outermost_id(trace, call->id));
    const struct frame *location = trace_location(trace, call);
    if (location)
        text_add(text, ", %s %s:%d", operation.backward ? "in the backward pass of" : "at",
                 path_base(location->path), location->line);
}

cJSON *work_json_group(struct trace *trace, const struct work_group *group, const struct call *call)
{
    cJSON *object = cJSON_CreateObject();
    struct call outer = trace_outermost(trace, call);
    value_add(object, "call", json_call(trace, &outer));
    value_add(object, "count", value_from_unsigned(group->count));
    value_add(object, "first", value_from_signed(trace_outermost_id(trace, group->first.id)));
    value_add(object, "last", value_from_signed(trace_outermost_id(trace, group->last.id)));
    call_list kernels = {0};
    if (call->api->kind == KIND_GRAPH_LAUNCH)
        kernels = work_graph_kernels(trace, call);
    else if (call->kernel)
        PUSH(&kernels, *call);
    cJSON *names = cJSON_AddArrayToObject(object, "kernels");
    EACH (kernel, &kernels)
        cJSON_AddItemToArray(names, value_from_text(trace_kernel_name(trace, kernel->kernel)));
    free(kernels.items);
    return object;
}

static char *describe_suspect(struct trace *trace, const struct diagnosis *diagnosis,
                              const struct suspect_group *group)
{
    struct text line = {0};
    struct text ranges = {0};
    int64_t id = trace_outermost_id(trace, group->launch.id);
    text_add(&line, "%s: ", id == diagnosis->likeliest ? "likeliest" : "suspect");
    work_describe_group(&line, trace, &group->launches);
    if (group->clue.weight || group->launches.count == 1)
        traceback_add_ranges(&ranges, trace, &group->launch, group->launch.start);
    if (ranges.length)
        text_add(&line, ", in %s", ranges.data);
    // The message has the likeliest's evidence.
    if (group->clue.weight && id != diagnosis->likeliest) {
        text_add(&line, ": ");
        if (group->launches.count > 1)
            text_add(&line, "in call %" PRId64 ", ", id);
        text_add(&line, "%s", group->clue.text);
    }
    text_free(&ranges);
    return line.data;
}

// Those with evidence come first. Of the others, the latest follow in the order of their launch.
note_list work_describe_suspects(struct trace *trace, const struct diagnosis *diagnosis)
{
    const suspect_group_list *groups = &diagnosis->suspects;
    size_t shown = smaller(groups->count, SUSPECTS_SHOWN);
    note_list lines = {0};
    size_t ranked = 0;
    for (; ranked < shown && groups->items[ranked].clue.weight; ranked++)
        PUSH(&lines, describe_suspect(trace, diagnosis, &groups->items[ranked]));
    for (size_t i = shown; i-- > ranked;)
        PUSH(&lines, describe_suspect(trace, diagnosis, &groups->items[i]));
    size_t launches = 0;
    for (size_t i = shown; i < groups->count; i++)
        launches += groups->items[i].launches.count;
    if (launches)
        PUSH(&lines, format_string("and %zu more launch%s, of other kernels or lines; 'cutrace "
                                   "explain --json' lists them",
                                   launches, plural_es(launches)));
    return lines;
}

void work_add_json_suspects(cJSON *object, struct trace *trace, const struct diagnosis *diagnosis)
{
    cJSON *list = cJSON_AddArrayToObject(object, "suspects");
    EACH (group, &diagnosis->suspects) {
        cJSON *entry = work_json_group(trace, &group->launches, &group->launch);
        bool is_likeliest = diagnosis->likeliest && group == diagnosis->suspects.items;
        value_add(entry, "likeliest", cJSON_CreateBool(is_likeliest));
        value_add(entry, "evidence", value_from_text(group->clue.text));
        traceback_add_json(entry, trace, &group->launch, group->launch.start);
        cJSON_AddItemToArray(list, entry);
    }
    value_add(object, "assertion", value_from_text(diagnosis->assertion));
}
