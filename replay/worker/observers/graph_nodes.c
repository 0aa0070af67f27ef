// Splits launches of graphs into steps, for the observers that come after it. Each of `launches`
// has a `call`, how many nodes run `together` in the first step, and the `last` node to run. After
// the first step, each node is a step of its own.
//
// At each step it reports the `call`, the `node` and its `source`, how many `nodes` there are, and
// whether the graph is `divisible`. One that is not ends with its first step.
#include "base/numbers.h"
#include "replay/worker/contents.h"
#include "replay/worker/graphs.h"
#include "replay/worker/observer.h"

enum { MOST_STEPS = 4096 };

struct state {
    struct graphs graphs;
    struct nodes nodes; // of the launch under way
    size_t first, end;  // of those that are switched on
};

static const cJSON *find_launch(const struct observation *observation, const struct step *step)
{
    const cJSON *launch;
    cJSON_ArrayForEach (launch, value_at(observation->request.settings, "launches")) {
        if ((int64_t)value_number_at(launch, "call") == step->call.id)
            return launch;
    }
    return NULL;
}

static void switch_nodes(struct state *state, size_t first, size_t end)
{
    nodes_enable(&state->nodes, state->first, state->end, false);
    state->first = first;
    state->end = smaller(end, state->nodes.list.count);
    nodes_enable(&state->nodes, state->first, state->end, true);
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    const struct nodes *nodes = &state->nodes;
    graphs_before(step);
    const cJSON *launch = step->issued && step->call.api->kind == KIND_GRAPH_LAUNCH
                              ? find_launch(observation, step)
                              : NULL;
    // Nodes are switched only while no launch of their graph is pending.
    if (!launch || !contents_settle(observation->worker, step, step->outer.id - !nodes->executable))
        return;
    if (nodes->executable) {
        // Made again, the host's writes would undo what earlier nodes have written.
        step->payloads.count = 0;
        switch_nodes(state, state->end, state->end + 1);
    } else {
        state->nodes = graphs_list(&state->graphs, observation->worker, step);
        state->first = 0;
        state->end = nodes->list.count;
        switch_nodes(state, 0, value_number_at(launch, "together"));
    }
    // Each step launches the whole graph, with all but one of its nodes off.
    state->nodes.divisible &= nodes->list.count <= MOST_STEPS;
    step->again = nodes->divisible &&
                  state->end < smaller(value_number_at(launch, "last"), nodes->list.count);
    if (state->end) {
        step->node.number = (int)state->end;
        step->node.handle = nodes->list.items[state->end - 1].handle;
        step->node.call = nodes->list.items[state->end - 1].call;
    }
    cJSON *finding = step_describe(step);
    value_add(finding, "nodes", value_from_unsigned(nodes->list.count));
    value_add(finding, "divisible", value_from_signed(nodes->divisible));
    observation_report(observation, finding);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct state *state = observation->state;
    if (!result)
        graphs_after(&state->graphs, observation->worker, step);
    if (!state->nodes.executable || step->again ||
        !contents_settle(observation->worker, step, step->outer.id))
        return;
    switch_nodes(state, 0, SIZE_MAX);
    free(state->nodes.list.items);
    state->nodes = (struct nodes){0};
}

OBSERVER(.name = "graph nodes", .state_size = sizeof(struct state), .before = before,
         .after = after);
