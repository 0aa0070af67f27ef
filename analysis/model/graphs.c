#include "analysis/model/graphs.h"

#include "analysis/model/limits.h"

enum { DEEPEST_CHILD = 4 };

uint64_t graph_capturing(struct trace *trace, const struct call *call)
{
    uint64_t graph;
    trace_fact(trace, call->id, FACT_CAPTURED_INTO, &graph);
    return graph;
}

bool graph_captures(struct trace *trace, const struct call *call)
{
    bool captured = graph_capturing(trace, call);
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested)
        captured = captured || graph_capturing(trace, inner);
    free(nested.items);
    return captured;
}

call_list graph_capture_calls(struct trace *trace, const struct call *call, uint64_t graph,
                              int64_t last)
{
    // Handles are reused, so the capture starts at the latest beginning, and ends at the next.
    call_list calls = {0};
    id_list ids = trace_calls_with_fact(trace, FACT_CAPTURED_INTO, graph, 0, last);
    struct call captured;
    EACH (id, &ids) {
        if (!trace_call(trace, *id, &captured) || captured.process != call->process)
            continue;
        bool begins = captured.api->effect == EFFECT_BEGIN_CAPTURE;
        if (begins && captured.id > call->id)
            break;
        if (begins)
            calls.count = 0;
        PUSH(&calls, captured);
    }
    free(ids.items);
    return calls;
}

static void add_graph(struct trace *trace, const struct call *user, uint64_t graph, int depth,
                      call_list *contents);

// Adds the calls that changed a graph or an executable, and the graphs that they bring in.
static void add_changes(struct trace *trace, const struct call *user, const struct object *object,
                        int depth, call_list *contents)
{
    bool executable = object->kind == OBJECT_EXECUTABLE;
    unsigned effects =
        executable ? KIND_BIT(EFFECT_CHANGE_EXECUTABLE) | KIND_BIT(EFFECT_REPLACE_EXECUTABLE)
                   : KIND_BIT(EFFECT_EXTEND_GRAPH);
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = user->process,
                                                                     .first = object->created,
                                                                     .last = user->id,
                                                                     .effects = effects});
    for (struct call call; cursor_next(cursor, &call);) {
        struct roles roles;
        trace_roles(trace, &call, &roles);
        if (call.code ||
            roles.value[executable ? ROLE_EXECUTABLE : ROLE_BUILT_GRAPH] != object->value)
            continue;
        PUSH(contents, call);
        if (call.api->effect == EFFECT_REPLACE_EXECUTABLE)
            contents->count = 0;
        if (roles.value[ROLE_GRAPH] && call.id < user->id)
            add_graph(trace, &call, roles.value[ROLE_GRAPH], depth + 1, contents);
    }
    cursor_close(cursor);
}

static void add_graph(struct trace *trace, const struct call *user, uint64_t graph, int depth,
                      call_list *contents)
{
    struct object object;
    struct call creator;
    if (depth > DEEPEST_CHILD) {
        limit_reached(trace, "graphs nested or cloned more than %d deep were not searched",
                      DEEPEST_CHILD);
        return;
    }
    if (!trace_handle(trace, user, OBJECT_GRAPH, graph, &object) ||
        !trace_call(trace, object.created, &creator))
        return;
    if (creator.api->effect == EFFECT_CLONE_GRAPH)
        add_graph(trace, &creator, trace_role(trace, &creator, ROLE_GRAPH), depth + 1, contents);
    call_list captured = graph_capture_calls(trace, user, graph, user->id);
    EACH (call, &captured) {
        if (call->id > creator.id || creator.api->effect == EFFECT_END_CAPTURE)
            PUSH(contents, *call);
    }
    free(captured.items);
    add_changes(trace, user, &object, depth, contents);
}

call_list graph_contents(struct trace *trace, const struct call *launch)
{
    call_list contents = {0};
    struct roles roles;
    struct object executable;
    struct call creator;
    trace_roles(trace, launch, &roles);
    if (!trace_handle(trace, launch, OBJECT_EXECUTABLE, roles.value[ROLE_EXECUTABLE],
                      &executable) ||
        !trace_call(trace, executable.created, &creator))
        return contents;
    trace_roles(trace, &creator, &roles);
    add_graph(trace, &creator, roles.value[ROLE_GRAPH], 0, &contents);
    add_changes(trace, launch, &executable, 0, &contents);
    return contents;
}
