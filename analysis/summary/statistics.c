#include "analysis/summary/statistics.h"

#include <string.h>

#include "analysis/model/failures.h"
#include "analysis/model/limits.h"
#include "analysis/model/work.h"
#include "analysis/summary/graph_runs.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"

// Judging a failure costs queries, so when one place keeps failing in one way, its later failures
// count as the last one that was judged.
enum { JUDGED_PER_PLACE = 16 };

struct place {
    int judged;
    enum verdict verdict;
    const char *rule;
};

struct open_call {
    struct call call; // its id is 0 if the thread has none
    call_list nested;
};

struct gathering {
    struct trace *trace;
    rule_finder *rule_of;
    struct statistics result;
    // These hold positions in the result's lists, plus one.
    struct map apis, kernels;
    struct map places;
    struct map threads; // the struct open_call of each
    struct graph_runs graphs;
};

static struct tally *tally_of(tally_list *tallies, struct map *positions, uint64_t key,
                              const char *name)
{
    uint64_t position = map_get(positions, key);
    if (!position || position > tallies->count) {
        PUSH(tallies, (struct tally){.name = name});
        position = tallies->count;
        map_set(positions, key, position);
    }
    return &tallies->items[position - 1];
}

static struct tally *kernel_tally(struct gathering *gathering, int64_t kernel)
{
    return tally_of(&gathering->result.kernels, &gathering->kernels, kernel,
                    trace_kernel_name(gathering->trace, kernel));
}

static void count_call(struct tally *tally, const struct call *call, int64_t startup)
{
    tally->calls++;
    tally->failed += call->code != 0;
    tally->expected += call->code && failure_is_expected(call);
    if (!call->returned)
        return;
    distribution_add(&tally->time, call->duration);
    tally->startup = sum(tally->startup, startup);
    if (!startup || startup < call->duration)
        distribution_add(&tally->steady_time, call->duration - startup);
}

static void count_launch(struct gathering *gathering, const struct call *call,
                         const call_list *nested, int64_t startup)
{
    struct tally *tally = kernel_tally(gathering, call->kernel);
    count_call(tally, call, startup);
    if (call->code || !call->returned)
        return;
    const struct call *made = call;
    EACH (inner, nested)
        made = api_real_kind(inner->api) == KIND_LAUNCH ? inner : made;
    if (work_captured_into(gathering->trace, made))
        tally->captured++;
    else
        tally->runs++;
}

static const struct place *judge(struct gathering *gathering, const struct call *call)
{
    const int64_t parts[] = {call->process, call->stack, (intptr_t)call->api, call->code};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    struct place *place = map_get_pointer(&gathering->places, key);
    if (!place) {
        place = allocate(sizeof *place);
        map_set_pointer(&gathering->places, key, place);
    }
    if (place->judged == JUDGED_PER_PLACE) {
        if (place->verdict != VERDICT_ROUTINE)
            limit_reached(
                gathering->trace,
                "past %d failures from one place, the rest were counted as the last of those",
                JUDGED_PER_PLACE);
        return place;
    }
    place->judged++;
    place->verdict = failure_judge(gathering->trace, call);
    if (place->verdict != VERDICT_ROUTINE)
        place->rule = gathering->rule_of(gathering->trace, call);
    return place;
}

static void count_error(error_list *errors, const char *name, int code, enum verdict verdict)
{
    size_t i = 0;
    while (i < errors->count &&
           (errors->items[i].code != code || strcmp(errors->items[i].name, name) != 0))
        i++;
    if (i == errors->count)
        PUSH(errors, (struct error_tally){.name = name, .code = code});
    errors->items[i].unhandled += verdict == VERDICT_UNHANDLED;
    errors->items[i].handled += verdict == VERDICT_HANDLED;
    errors->items[i].routine += verdict == VERDICT_ROUTINE;
}

static void count_outermost(struct gathering *gathering, const struct call *call,
                            const call_list *nested)
{
    struct statistics *result = &gathering->result;
    const char *name = call->api->name;
    int64_t startup = startup_add(&result->startup, gathering->trace, call, nested);
    count_call(tally_of(&result->apis, &gathering->apis, hash_bytes(name, strlen(name), 0), name),
               call, startup);
    if (call->kernel && api_real_kind(call->api) == KIND_LAUNCH)
        count_launch(gathering, call, nested, startup);
    if (!call->code)
        return;
    const struct place *place = judge(gathering, call);
    count_error(&result->codes, api_result_name(call->api->domain, call->code), call->code,
                place->verdict);
    if (place->verdict != VERDICT_ROUTINE)
        count_error(&result->rules, place->rule, 0, place->verdict);
}

// The innermost call is counted: it gives bytes, where a runtime call may give elements.
static void count_bytes(struct gathering *gathering, const struct call *call)
{
    struct trace *trace = gathering->trace;
    enum api_kind kind = api_real_kind(call->api);
    struct transfer transfer;
    enum work_kind direction;
    if ((kind != KIND_COPY && kind != KIND_MEMSET) || call->span || call->code || !call->returned ||
        !transfer_as_made(&transfer, call->api, trace_arguments(trace, call)) ||
        work_captured_into(trace, call) || !work_direction(trace, call, &direction))
        return;
    uint64_t *bytes = &gathering->result.bytes[direction];
    *bytes = sum(*bytes, region_bytes(&transfer.dst.region));
}

static void count_open_call(struct gathering *gathering, struct open_call *open)
{
    if (open->call.id)
        count_outermost(gathering, &open->call, &open->nested);
    open->call.id = 0;
    open->nested.count = 0;
}

// An outermost call is counted once its nested ones have come, which saves a query for them.
static void take_call(struct gathering *gathering, const struct call *call)
{
    struct open_call *open = map_get_pointer(&gathering->threads, call->thread);
    if (!open) {
        open = allocate(sizeof *open);
        map_set_pointer(&gathering->threads, call->thread, open);
    }
    if (call->parent) {
        PUSH(&open->nested, *call);
    } else {
        count_open_call(gathering, open);
        open->call = *call;
    }
    if (call->id >= open->call.id + open->call.span)
        count_open_call(gathering, open);
    count_bytes(gathering, call);
    graph_runs_add(&gathering->graphs, gathering->trace, call);
}

static void finish_calls(struct gathering *gathering)
{
    struct map_entry each;
    for (size_t position = 0; map_next(&gathering->threads, &position, &each);) {
        struct open_call *open = (struct open_call *)each.value;
        count_open_call(gathering, open);
        free(open->nested.items);
    }
    map_free(&gathering->threads, free);
    startup_finish(&gathering->result.startup);
    graph_runs_finish(&gathering->graphs);
    for (size_t position = 0; map_next(&gathering->graphs.runs, &position, &each);) {
        struct tally *tally = kernel_tally(gathering, (int64_t)each.key);
        tally->graph_runs = each.value;
        tally->runs = sum(tally->runs, each.value);
    }
    map_free(&gathering->graphs.runs, NULL);
    gathering->result.graph_launches = gathering->graphs.launches;
    gathering->result.incomplete_graph_launches = gathering->graphs.incomplete;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (a->gpu_time.total != b->gpu_time.total)
        return a->gpu_time.total > b->gpu_time.total ? -1 : 1;
    if (a->time.total != b->time.total)
        return a->time.total > b->time.total ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void sort_tallies(tally_list *tallies)
{
    if (tallies->count)
        qsort(tallies->items, tallies->count, sizeof *tallies->items, compare_tallies);
}

static int compare_steady_times(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (a->gpu_time.total == b->gpu_time.total && a->steady_time.total != b->steady_time.total)
        return a->steady_time.total > b->steady_time.total ? -1 : 1;
    return compare_tallies(left, right);
}

void tallies_sort_by_steady_time(tally_list *tallies)
{
    if (tallies->count)
        qsort(tallies->items, tallies->count, sizeof *tallies->items, compare_steady_times);
}

struct statistics statistics_gather(struct trace *trace, int64_t process, rule_finder *rule_of)
{
    struct gathering gathering = {.trace = trace, .rule_of = rule_of};
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = process});
    for (struct call call; cursor_next(cursor, &call); trace_trim(trace))
        take_call(&gathering, &call);
    cursor_close(cursor);
    finish_calls(&gathering);

    cursor = trace_select_work(trace, process);
    for (struct gpu_work work; cursor_next_work(cursor, &work);) {
        if (work.kernel)
            distribution_add(&kernel_tally(&gathering, work.kernel)->gpu_time, work.duration);
    }
    cursor_close(cursor);

    map_free(&gathering.apis, NULL);
    map_free(&gathering.kernels, NULL);
    map_free(&gathering.places, free);
    sort_tallies(&gathering.result.apis);
    sort_tallies(&gathering.result.kernels);
    return gathering.result;
}

static void free_tallies(tally_list *tallies)
{
    EACH (tally, tallies) {
        distribution_free(&tally->time);
        distribution_free(&tally->steady_time);
        distribution_free(&tally->gpu_time);
    }
    free(tallies->items);
}

void statistics_free(struct statistics *statistics)
{
    free_tallies(&statistics->apis);
    free_tallies(&statistics->kernels);
    free(statistics->codes.items);
    free(statistics->rules.items);
}
