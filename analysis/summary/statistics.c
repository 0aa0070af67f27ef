#include "analysis/summary/statistics.h"

#include <string.h>

#include "analysis/model/failures.h"
#include "analysis/model/graphs.h"
#include "analysis/model/limits.h"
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

struct gathering {
    struct trace *trace;
    rule_finder *rule_of;
    struct statistics result;
    // These hold positions in the result's lists, plus one.
    struct map apis, kernels;
    struct map places;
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

static void count_call(struct tally *tally, const struct call *call)
{
    tally->calls++;
    tally->failed += call->code != 0;
    if (call->returned)
        distribution_add(&tally->time, call->duration);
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

static void count_outermost(struct gathering *gathering, const struct call *call)
{
    struct statistics *result = &gathering->result;
    const char *name = call->api->name;
    count_call(tally_of(&result->apis, &gathering->apis, hash_bytes(name, strlen(name), 0), name),
               call);
    if (call->kernel && api_real_kind(call->api) == KIND_LAUNCH)
        count_call(kernel_tally(gathering, call->kernel), call);
    if (!call->code)
        return;
    const struct place *place = judge(gathering, call);
    count_error(&result->codes, api_result_name(call->api->domain, call->code), call->code,
                place->verdict);
    if (place->verdict != VERDICT_ROUTINE)
        count_error(&result->rules, place->rule, 0, place->verdict);
}

static enum work_kind direction_of(struct trace *trace, const struct call *call,
                                   const struct transfer *transfer)
{
    if (transfer->src.space == SPACE_NONE)
        return WORK_MEMSET;
    bool from_host = transfer->src.space == SPACE_HOST;
    bool to_host = transfer->dst.space == SPACE_HOST;
    // Where the call leaves it to the addresses, the host data that was recorded tells.
    if (transfer->src.space == SPACE_ANY || transfer->dst.space == SPACE_ANY) {
        payload_list payloads = trace_payloads(trace, call->id);
        EACH (payload, &payloads) {
            from_host |= payload->role == PAYLOAD_UPLOAD;
            to_host |= payload->role == PAYLOAD_READBACK;
        }
        free(payloads.items);
    }
    if (from_host)
        return to_host ? WORK_HOST_TO_HOST : WORK_HOST_TO_DEVICE;
    return to_host ? WORK_DEVICE_TO_HOST : WORK_DEVICE_TO_DEVICE;
}

// The innermost call is counted: it gives bytes, where a runtime call may give elements.
static void count_bytes(struct gathering *gathering, const struct call *call)
{
    struct trace *trace = gathering->trace;
    enum api_kind kind = api_real_kind(call->api);
    if ((kind != KIND_COPY && kind != KIND_MEMSET) || call->api->flags & API_COLLECTIVE ||
        call->span || call->code || !call->returned || graph_capturing(trace, call))
        return;
    struct roles roles;
    struct transfer transfer;
    trace_roles(trace, call, &roles);
    if (!transfer_describe(&transfer, &roles))
        return;
    uint64_t *bytes = &gathering->result.bytes[direction_of(trace, call, &transfer)];
    *bytes = sum(*bytes, region_bytes(&transfer.dst.region));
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

struct statistics statistics_gather(struct trace *trace, int64_t process, rule_finder *rule_of)
{
    struct gathering gathering = {.trace = trace, .rule_of = rule_of};
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = process});
    for (struct call call; cursor_next(cursor, &call); trace_trim(trace)) {
        if (!call.parent)
            count_outermost(&gathering, &call);
        count_bytes(&gathering, &call);
    }
    cursor_close(cursor);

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
