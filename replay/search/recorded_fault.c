#include "replay/search/recorded_fault.h"

#include "analysis/model/failures.h"
#include "analysis/model/limits.h"
#include "analysis/model/order.h"

// A walk that is cut short only clears less, so its limit is not worth a note.
static bool end_walk(struct trace *trace, struct order *order)
{
    size_t mark = limits_mark(trace);
    bool is_whole = order_end(order);
    limits_forget(trace, mark);
    return is_whole;
}

struct recorded_fault recorded_fault_find(struct trace *trace, int64_t process)
{
    struct recorded_fault fault = {0};
    if (!failures_find_fault(trace, process, &fault.report))
        return (struct recorded_fault){0};
    struct call origin = failure_origin(trace, &fault.report);
    fault.origin = origin.id;
    struct order *order = order_at_call(trace, &origin);
    for (struct call work; order_next_pending(order, &work);)
        PUSH(&fault.suspects, trace_outermost(trace, &work).id);
    fault.is_whole = end_walk(trace, order);
    id_list_sort(&fault.suspects);
    return fault;
}

void recorded_fault_free(struct recorded_fault *fault)
{
    free(fault->suspects.items);
}

static bool has_suspect_by(const struct recorded_fault *fault, int64_t call)
{
    return fault->suspects.count && fault->suspects.items[0] <= call;
}

// Calls that count as no work can fault too, such as a stream's write of a value. They are never
// among the suspects, so that alone clears nothing.
static bool is_followed_by_wait(struct trace *trace, const struct recorded_fault *fault,
                                int64_t first)
{
    if (first >= fault->origin)
        return false;
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){
                   .process = fault->report.process, .first = first, .last = fault->origin});
    bool found = false;
    for (struct call call; !found && cursor_next(cursor, &call);)
        found = call.api->wait_count && call.returned && !call.code;
    cursor_close(cursor);
    return found;
}

bool recorded_fault_clears(struct trace *trace, const struct recorded_fault *fault, int64_t work)
{
    return work != fault->report.id && (fault->is_whole || has_suspect_by(fault, work)) &&
           !id_list_has(&fault->suspects, work) && is_followed_by_wait(trace, fault, work);
}

bool recorded_fault_matches(struct trace *trace, const struct recorded_fault *fault,
                            struct met_failure met, bool is_alone)
{
    if (!fault->report.id || !api_results_are_one_fault(fault->report.code, met.code))
        return false;
    int64_t call = trace_outermost_id(trace, met.call);
    return (!is_alone && has_suspect_by(fault, call)) || !recorded_fault_clears(trace, fault, call);
}

static bool is_cleared_launch(struct trace *trace, const struct recorded_fault *fault,
                              const struct call *call)
{
    return (call->api->kind == KIND_LAUNCH || call->api->kind == KIND_GRAPH_LAUNCH) &&
           recorded_fault_clears(trace, fault, trace_outermost(trace, call).id);
}

bool recorded_fault_is_in_doubt(struct trace *trace, const struct recorded_fault *fault,
                                struct met_failure met)
{
    struct call call;
    if (met.call >= fault->report.id || !trace_call(trace, met.call, &call))
        return false;
    bool found = is_cleared_launch(trace, fault, &call);
    struct order *order = order_at_call(trace, &call);
    while (!found && order_next_pending(order, &call))
        found = is_cleared_launch(trace, fault, &call);
    end_walk(trace, order);
    return found;
}
