#include "analysis/model/work_groups.h"

#include <string.h>

#include "analysis/model/collectives.h"
#include "analysis/model/graphs.h"
#include "analysis/model/kernels.h"

enum { GRAPH_KERNELS_NAMED = 6 };

size_t work_groups_add(struct work_groups *groups, struct trace *trace, const struct call *call)
{
    bool is_graph = call->api->kind == KIND_GRAPH_LAUNCH;
    const uint64_t parts[] = {
        call->kernel ? 0 : (uintptr_t)call->api,
        is_graph ? trace_role(trace, call, ROLE_EXECUTABLE) : (uint64_t)call->kernel,
        (uintptr_t)trace_location(trace, call),
    };
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    if (!map_get(&groups->positions, key)) {
        PUSH(&groups->list, (struct work_group){.first = *call, .last = *call});
        map_set(&groups->positions, key, groups->list.count);
    }
    size_t position = map_get(&groups->positions, key) - 1;
    struct work_group *group = &groups->list.items[position];
    group->count++;
    if (call->id < group->first.id)
        group->first = *call;
    if (call->id > group->last.id)
        group->last = *call;
    return position;
}

void work_groups_free(struct work_groups *groups)
{
    free(groups->list.items);
    map_free(&groups->positions, NULL);
    *groups = (struct work_groups){0};
}

call_list work_graph_kernels(struct trace *trace, const struct call *launch)
{
    call_list contents = graph_contents(trace, launch);
    call_list kernels = {0};
    struct map seen = {0};
    EACH (call, &contents) {
        if (!call->kernel || map_get(&seen, call->kernel))
            continue;
        map_set(&seen, call->kernel, true);
        PUSH(&kernels, *call);
    }
    map_free(&seen, NULL);
    free(contents.items);
    return kernels;
}

static void add_kernel(struct text *text, struct trace *trace, const struct call *call)
{
    char *name = kernel_plain_name(trace_kernel_name(trace, call->kernel));
    static const char unnamed[] = "(anonymous namespace)::";
    const char *inside = strstr(name, unnamed);
    text_add(text, "%s", inside ? inside + strlen(unnamed) : name);
    free(name);
}

static void add_graph(struct text *text, struct trace *trace, const struct call *launch)
{
    call_list kernels = work_graph_kernels(trace, launch);
    text_add(text, "a graph");
    for (size_t i = 0; i < kernels.count && i < GRAPH_KERNELS_NAMED; i++) {
        text_add(text, "%s", !i ? " of " : i + 1 == kernels.count ? " and " : ", ");
        add_kernel(text, trace, &kernels.items[i]);
    }
    if (kernels.count > GRAPH_KERNELS_NAMED)
        text_add(text, " and %zu more kernel%s", kernels.count - GRAPH_KERNELS_NAMED,
                 plural(kernels.count - GRAPH_KERNELS_NAMED));
    free(kernels.items);
}

void work_add_name(struct text *text, struct trace *trace, const struct call *call)
{
    struct collective collective;
    if (call->kernel)
        add_kernel(text, trace, call);
    else if (call->api->kind == KIND_GRAPH_LAUNCH)
        add_graph(text, trace, call);
    else if (collective_of(trace, call, &collective))
        collective_describe(text, &collective);
    else if (call->api->kind == KIND_HOST_CALL)
        text_add(text, "a host callback");
    else if (call->api->effect == EFFECT_AWAIT_EVENT)
        text_add(text, "a stream's wait for an event");
    else if (call->api->effect == EFFECT_AWAIT_VALUE)
        text_add(text, "a stream's wait for a value in memory");
    else
        text_add(text, "%s", trace_outermost(trace, call).api->name);
}
