// Runs launches, copies, memsets and the nodes of graphs one at a time, and shows each to the other
// observers as a footprint. Those from the `first` call to the `last` are to be checked. Unless it
// is to stay `unpatched`, it watches the accesses of their kernels.
//
// From time to time it reports how many launches were `checked`, and of those `textured`; how many
// were `unseen`, `doubtful`, `in whole graphs` or `after a wait for a value`; any `data missing` or
// `MiB lacking`; and any `problem` with the patches.
#include "analysis/model/graphs.h"
#include "replay/worker/contents.h"
#include "replay/worker/footprints/margins.h"
#include "replay/worker/watch/sanitizer.h"

enum tally { CHECKED, UNSEEN, DOUBTFUL, IN_WHOLE_GRAPHS, AFTER_WAIT, TEXTURED, TALLIES };
enum { REPORTED_EVERY = 1024 };

struct state {
    struct graphs graphs;
    struct tracker tracker;
    struct probe probe;
    struct footprint footprint;
    margin_list margins;
    struct map fully_seen; // kernels
    struct nodes nodes;    // of the launch under way, if they are switched off
    bool is_under_way, is_watched, has_stopped;
    const char *problem;
    uint64_t tallies[TALLIES], launches;
    uint64_t lacking; // MiB, for an allocation that failed here alone
};

static uint64_t setting(const struct observation *observation, const char *name)
{
    return value_number_at(observation->request.settings, name);
}

static void start(struct observation *observation)
{
    struct state *state = observation->state;
    tracker_start(&state->tracker, observation->worker);
    state->footprint = (struct footprint){
        .worker = observation->worker, .tracker = &state->tracker, .probe = &state->probe};
    char *path = NULL;
    state->problem = setting(observation, "unpatched") ? "" : sanitizer_load(&path);
    free(path);
    if (!state->problem && !(sanitizer_subscribe() && sanitizer_patch_all()))
        state->problem = "the Sanitizer API did not start. Run without another debugging tool";
}

static void report(struct observation *observation)
{
    static const char *const names[TALLIES] = {
        "checked", "unseen", "doubtful", "in whole graphs", "after a wait for a value", "textured"};
    struct state *state = observation->state;
    cJSON *finding = cJSON_CreateObject();
    for (int i = 0; i < TALLIES; i++)
        value_add(finding, names[i], value_from_unsigned(state->tallies[i]));
    value_add(finding, "data missing", value_from_signed(observation->worker->data_missing));
    value_add(finding, "MiB lacking", value_from_unsigned(state->lacking));
    value_add(finding, "problem", value_from_text(state->problem));
    observation_report(observation, finding);
}

static void count(struct observation *observation, enum tally tally)
{
    struct state *state = observation->state;
    state->tallies[tally] += state->footprint.is_checked;
    if (state->launches++ % REPORTED_EVERY == 0)
        report(observation);
}

static void begin_work(struct observation *observation)
{
    struct state *state = observation->state;
    struct footprint *footprint = &state->footprint;
    footprint_begin(footprint);
    EACH (other, &observation->worker->observations) {
        if (other->observer->before_work)
            other->observer->before_work(other, footprint);
    }
    state->tracker.fresh.count = 0;
    state->is_watched = footprint->is_kernel && footprint->is_checked && !state->problem;
    state->margins.count = 0;
    if (state->is_watched) {
        if (!map_get(&state->fully_seen, footprint->work.source.kernel))
            margins_keep(&state->margins, footprint);
        footprint_fill_table(footprint, probe_new_table(&state->probe));
        sanitizer_begin_launch(probe_send_table(&state->probe));
    }
}

static void end_work(struct observation *observation, int result)
{
    struct state *state = observation->state;
    struct footprint *footprint = &state->footprint;
    struct sight sight = state->is_watched ? sanitizer_end_launch() : (struct sight){0};
    const struct table *table = state->is_watched ? probe_fetch_table(&state->probe) : NULL;
    if (table)
        footprint_read_table(footprint, table);
    else
        probe_wait(&state->probe);
    footprint->has_failed = result || observation->worker->faulted;
    footprint->traits = sight.traits;
    bool is_seen = table && !result && sight.is_patched && !(sight.traits & TRAIT_BULK_COPIES);
    if (is_seen) {
        map_set(&state->fully_seen, footprint->work.source.kernel, true);
        count(observation, footprint->is_doubtful ? DOUBTFUL : CHECKED);
        state->tallies[TEXTURED] += (sight.traits & TRAIT_TEXTURES) != 0;
    } else if (footprint->is_kernel) {
        footprint_assume(footprint);
        if (sight.is_patched)
            margins_compare(&state->margins, footprint);
        count(observation, UNSEEN);
    }
    EACH (other, &observation->worker->observations) {
        if (other->observer->after_work)
            other->observer->after_work(other, footprint);
    }
}

static bool can_split(const struct nodes *nodes)
{
    bool knows_all = true;
    EACH (node, &nodes->list)
        knows_all &= node->call != 0;
    return knows_all && nodes->divisible && !nodes->has_events && nodes->list.count;
}

// A kernel is launched by itself. For any other node, the graph is launched with the rest off.
static void run_node(struct observation *observation, size_t index)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    const struct nodes *nodes = &state->nodes;
    const struct node *node = &nodes->list.items[index];
    struct work *work = &state->footprint.work;
    work->node = (int)index + 1;
    trace_call(worker->trace, node->call, &work->source);
    begin_work(observation);
    if (!node->is_kernel)
        nodes_enable(nodes, index, index + 1, true);
    int result = node->is_kernel
                     ? graphs_launch_alone(worker, node, state->probe.stream, 0)
                     : (int)driver.cuGraphLaunch(nodes->executable, state->probe.stream);
    end_work(observation, result);
    if (!node->is_kernel)
        nodes_enable(nodes, index, index + 1, false);
    if (result && !worker->faulted)
        worker_refuse(worker, "its node %d gave %s when it ran alone", work->node,
                      api_result_name(DOMAIN_DRIVER, result));
}

static void drop_host_writes(struct step *step)
{
    size_t kept = 0;
    EACH (payload, &step->payloads) {
        if (payload->role != PAYLOAD_MAPPED_AFTER)
            step->payloads.items[kept++] = *payload;
    }
    step->payloads.count = kept;
}

// Returns false if the graph has to run whole.
static bool run_nodes(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    struct nodes *nodes = &state->nodes;
    *nodes = graphs_list(&state->graphs, observation->worker, step);
    bool splits = can_split(nodes);
    bool needs_graph = step->payloads.count > 0;
    EACH (node, &nodes->list) {
        needs_graph |= !node->is_kernel;
        if (!splits && node->is_kernel)
            count(observation, IN_WHOLE_GRAPHS);
    }
    if (splits && needs_graph) {
        contents_write_host(observation->worker, step);
        nodes_enable(nodes, 0, SIZE_MAX, false);
    }
    state->footprint.nodes = nodes;
    for (size_t i = 0; splits && i < nodes->list.count && !observation->worker->faulted; i++) {
        if (nodes->list.items[i].follows_host && probe_wait(&state->probe))
            contents_write_host_nodes(observation->worker, step);
        run_node(observation, i);
    }
    if (splits && !nodes->ends_with_host)
        drop_host_writes(step);
    state->footprint.nodes = NULL;
    // What is left of the launch compares what the graph wrote to the host.
    step->issued = !splits || needs_graph;
    if (!splits || !needs_graph) {
        free(nodes->list.items);
        *nodes = (struct nodes){0};
    }
    return splits;
}

static bool runs_now(const struct worker *worker, const struct step *step)
{
    const struct call *call = &step->call;
    return step->issued && !call->code && KIND_BIT(call->api->kind) & KINDS_OF_WORK &&
           !worker->faulted &&
           !(plan_is_capturing(worker->plan) && graph_capturing(worker->trace, call));
}

// Outside the program's own calls, the thread may do what a capture elsewhere would forbid.
static void exchange_capture_mode(const struct worker *worker, CUstreamCaptureMode *mode)
{
    if (plan_is_capturing(worker->plan))
        driver.cuThreadExchangeStreamCaptureMode(mode);
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    struct footprint *footprint = &state->footprint;
    const struct call *call = &step->call;
    graphs_before(step);
    tracker_before(&state->tracker, step);
    // Only later work may give that value, so a wait for the stream could last for ever.
    state->has_stopped |= call->api->effect == EFFECT_AWAIT_VALUE;
    if (!runs_now(worker, step))
        return;
    uint64_t last = setting(observation, "last");
    footprint->is_checked = (uint64_t)step->outer.id >= setting(observation, "first") &&
                            (!last || (uint64_t)step->outer.id <= last);
    if (state->has_stopped) {
        if (call->api->kind == KIND_LAUNCH || call->api->kind == KIND_GRAPH_LAUNCH)
            count(observation, AFTER_WAIT);
        return;
    }
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    exchange_capture_mode(worker, &mode);
    footprint->work = (struct work){.at = *call, .source = *call};
    footprint->stream = api_stream(call->api, trace_role(worker->trace, call, ROLE_STREAM));
    probe_enter(&state->probe, worker, step, worker_stream(worker, footprint->stream));
    state->is_under_way = call->api->kind != KIND_GRAPH_LAUNCH || !run_nodes(observation, step);
    contents_write_host(worker, step);
    if (state->is_under_way)
        begin_work(observation);
    exchange_capture_mode(worker, &mode);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    if (!result) {
        graphs_after(&state->graphs, worker, step);
        tracker_after(&state->tracker, step);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY && !step->call.code)
        state->lacking = worker_mebibytes_lacking(roles_allocated_size(&step->roles));
    if (!state->is_under_way && !state->nodes.executable)
        return;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    exchange_capture_mode(worker, &mode);
    if (state->is_under_way)
        end_work(observation, result);
    else if (probe_wait(&state->probe))
        nodes_enable(&state->nodes, 0, SIZE_MAX, true);
    exchange_capture_mode(worker, &mode);
    free(state->nodes.list.items);
    state->nodes = (struct nodes){0};
    state->is_under_way = false;
}

OBSERVER(.name = "footprints", .state_size = sizeof(struct state), .start = start, .before = before,
         .after = after, .finish = report);
