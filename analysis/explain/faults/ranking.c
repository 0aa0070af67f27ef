#include "analysis/explain/faults/ranking.h"

#include "analysis/explain/faults/clues.h"
#include "analysis/model/graphs.h"
#include "analysis/model/order.h"

// What the search behind the parameters may cost: one for each pointer, and more for each launch.
enum { SEARCH_BUDGET = 100000, COST_OF_LAUNCH = 20 };

struct ranking {
    struct trace *trace;
    const struct call *report;
    const struct assertion *assertion;
    struct cursor *changes; // the calls that change what a pointer leads to, latest first
    struct call change;     // the latest of them before the launch at hand
    struct map clues;       // by a hash of all that they rest on
    size_t spent;
    size_t unsearched; // launches, not counting their repeats
};

call_list ranking_find_launches(struct trace *trace, const struct call *report, bool *is_whole)
{
    call_list launches = {0};
    struct order *order = order_at_call(trace, report);
    for (struct call call; order_next_pending(order, &call);) {
        if (call.api->kind == KIND_LAUNCH || call.api->kind == KIND_GRAPH_LAUNCH)
            PUSH(&launches, call);
    }
    *is_whole = order_end(order);
    return launches;
}

int64_t ranking_asserting_node(struct trace *trace, const struct call *launch,
                               const struct assertion *assertion)
{
    if (!assertion->text || launch->api->kind != KIND_GRAPH_LAUNCH)
        return 0;
    call_list contents = graph_contents(trace, launch);
    int64_t node = 0;
    size_t count = 0;
    EACH (call, &contents) {
        if (call->kernel && assertion_match(assertion, trace_kernel_name(trace, call->kernel)) ==
                                ASSERTION_IN_KERNEL) {
            node = call->id;
            count++;
        }
    }
    free(contents.items);
    return count == 1 ? node : 0;
}

static struct clue weigh_assertion(struct ranking *ranking, const struct call *launch)
{
    struct trace *trace = ranking->trace;
    bool is_graph = launch->api->kind == KIND_GRAPH_LAUNCH;
    call_list kernels = is_graph ? work_graph_kernels(trace, launch) : (call_list){0};
    if (!is_graph)
        PUSH(&kernels, *launch);
    enum assertion_match best = ASSERTION_ELSEWHERE;
    struct text name = {0};
    EACH (kernel, &kernels) {
        enum assertion_match match =
            assertion_match(ranking->assertion, trace_kernel_name(trace, kernel->kernel));
        if (match <= best)
            continue;
        best = match;
        text_clear(&name);
        text_add(&name, is_graph ? "its kernel " : "this kernel");
        if (is_graph)
            work_add_name(&name, trace, kernel);
    }
    struct clue clue = {0};
    if (best == ASSERTION_IN_KERNEL)
        clue = (struct clue){.weight = CLUE_ASSERTION,
                             .text = format_string("the assertion names %s", name.data)};
    else if (best == ASSERTION_IN_LIKE_FILE)
        clue = (struct clue){.weight = CLUE_HINT,
                             .text =
                                 format_string("the assertion's file is named like %s", name.data)};
    text_free(&name);
    free(kernels.items);
    return clue;
}

static bool changes_memory(const struct api *api)
{
    const unsigned kinds = KIND_BIT(KIND_ALLOCATE) | KIND_BIT(KIND_FREE) | KIND_BIT(KIND_DESTROY) |
                           KIND_BIT(KIND_TEARDOWN) | KIND_BIT(KIND_COPY) | KIND_BIT(KIND_NODE);
    return KIND_BIT(api->kind) & kinds || api->effect == EFFECT_CHANGE_EXECUTABLE ||
           api->effect == EFFECT_REPLACE_EXECUTABLE;
}

static int64_t last_change_before(struct ranking *ranking, const struct call *launch)
{
    struct call *change = &ranking->change;
    while (change->id && (change->id > launch->id || !changes_memory(change->api))) {
        if (!cursor_next(ranking->changes, change))
            change->id = 0;
    }
    return change->id;
}

// Launches of one kernel with the same pointers have the same evidence, until memory changes.
static uint64_t key_of(struct ranking *ranking, const struct call *launch)
{
    struct trace *trace = ranking->trace;
    bool is_graph = launch->api->kind == KIND_GRAPH_LAUNCH;
    uint64_t key = hash_word(
        is_graph ? trace_role(trace, launch, ROLE_EXECUTABLE) : (uint64_t)launch->kernel, is_graph);
    if (ranking->report->code == CUDA_ERROR_ASSERT)
        return key;
    key = hash_word(last_change_before(ranking, launch), key);
    pointer_list pointers =
        is_graph ? (pointer_list){0} : accesses_of_parameters(trace, launch, launch);
    EACH (pointer, &pointers)
        key = hash_word(pointer->value, hash_word(pointer->parameter, key));
    free(pointers.items);
    return key;
}

static struct clue weigh(struct ranking *ranking, const struct call *launch)
{
    if (ranking->report->code == CUDA_ERROR_ASSERT)
        return weigh_assertion(ranking, launch);
    bool searches = ranking->spent < SEARCH_BUDGET;
    ranking->unsearched += !searches;
    if (!searches && launch->api->kind == KIND_GRAPH_LAUNCH)
        return (struct clue){0};
    ranking->spent += COST_OF_LAUNCH;
    return clue_against(ranking->trace, launch, ranking->report, searches ? &ranking->spent : NULL);
}

static const struct clue *clue_of(struct ranking *ranking, const struct call *launch)
{
    trace_trim(ranking->trace);
    uint64_t key = key_of(ranking, launch);
    struct clue *clue = map_get_pointer(&ranking->clues, key);
    if (!clue) {
        clue = allocate(sizeof *clue);
        *clue = weigh(ranking, launch);
        map_set_pointer(&ranking->clues, key, clue);
    }
    return clue;
}

static void free_clue(void *value)
{
    struct clue *clue = value;
    free(clue->text);
    free(clue);
}

// Launches come latest first, and of two that look equally bad the earlier would fault first.
static void take_clue(struct suspect_group *group, const struct call *launch,
                      const struct clue *clue)
{
    if (!clue->weight || clue->weight < group->clue.weight)
        return;
    group->alike = clue->weight == group->clue.weight ? group->alike + 1 : 1;
    group->launch = *launch;
    group->clue = *clue;
}

static int compare_groups(const void *left, const void *right)
{
    const struct suspect_group *a = left;
    const struct suspect_group *b = right;
    if (a->clue.weight != b->clue.weight)
        return (int)b->clue.weight - (int)a->clue.weight;
    return a->clue.weight ? compare_ids(&a->launch.id, &b->launch.id)
                          : compare_ids(&b->launch.id, &a->launch.id);
}

suspect_group_list ranking_make(struct trace *trace, const struct call *report,
                                const call_list *launches, const struct assertion *assertion)
{
    suspect_group_list groups = {0};
    if (!launches->count)
        return groups;
    struct call_filter between = {.process = report->process,
                                  .first = launches->items[launches->count - 1].id,
                                  .last = launches->items[0].id,
                                  .driver = true,
                                  .backward = true};
    struct ranking ranking = {.trace = trace,
                              .report = report,
                              .assertion = assertion,
                              .changes = trace_select(trace, between),
                              .change = launches->items[0]};
    struct work_groups work = {0};
    EACH (launch, launches) {
        size_t position = work_groups_add(&work, trace, launch);
        if (position >= groups.count)
            PUSH(&groups, (struct suspect_group){.launch = *launch});
        groups.items[position].launches = work.list.items[position];
        take_clue(&groups.items[position], launch, clue_of(&ranking, launch));
    }
    EACH (group, &groups)
        group->clue.text = group->clue.text ? duplicate(group->clue.text) : NULL;
    if (ranking.unsearched)
        limit_reached(
            trace,
            "%zu or more of the earlier suspects were not searched for pointers in tables, "
            "globals and graphs; 'cutrace explain --call N' searches one",
            ranking.unsearched);
    if (groups.items)
        qsort(groups.items, groups.count, sizeof *groups.items, compare_groups);
    work_groups_free(&work);
    map_free(&ranking.clues, free_clue);
    cursor_close(ranking.changes);
    return groups;
}

const struct suspect_group *ranking_likeliest(const suspect_group_list *groups)
{
    const struct suspect_group *first = groups->items;
    bool leads = groups->count && first->clue.weight > CLUE_HINT &&
                 (groups->count == 1 || first[1].clue.weight < first->clue.weight);
    return leads ? first : NULL;
}
