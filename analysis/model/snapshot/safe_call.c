#include "analysis/model/snapshot/safe_call.h"

#include "analysis/model/limits.h"
#include "analysis/model/order.h"
#include "analysis/model/snapshot/graph_calls.h"
#include "base/numbers.h"

enum { FARTHEST_BACK = 10000 }; // for pending work, in ids

// The stretches that a cut must not part: captures, and calls beside those of other threads.
struct stretch {
    int64_t first, last;
    const char *reason;
};
typedef VECTOR(struct stretch) stretch_list;

static void add_captures(struct trace *trace, const struct call *at, stretch_list *stretches)
{
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.process = at->process,
                                                 .last = at->id,
                                                 .effects = KIND_BIT(EFFECT_BEGIN_CAPTURE) |
                                                            KIND_BIT(EFFECT_END_CAPTURE),
                                                 .driver = true});
    struct map open = {0}; // a stream to its stretch, from 1
    for (struct call call; cursor_next(cursor, &call);) {
        uint64_t key = capture_key(&call, trace_role(trace, &call, ROLE_STREAM));
        size_t number = map_get(&open, key);
        if (call.api->effect == EFFECT_BEGIN_CAPTURE && !call.code) {
            PUSH(stretches,
                 (struct stretch){trace_outermost(trace, &call).id, INT64_MAX, "in a capture"});
            map_set(&open, key, stretches->count);
        } else if (call.api->effect == EFFECT_END_CAPTURE && number && stretches->items) {
            stretches->items[number - 1].last = call.id;
            map_remove(&open, key);
        }
    }
    cursor_close(cursor);
    map_free(&open, NULL);
}

static void add_open_calls(struct trace *trace, const struct call *at, stretch_list *stretches)
{
    if (trace_thread_count(trace) <= 1)
        return;
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = at->process, .last = at->id, .outermost = true});
    struct call previous = {0};
    for (struct call call; cursor_next(cursor, &call);) {
        if (previous.id + previous.span >= call.id)
            PUSH(stretches, (struct stretch){previous.id, previous.id + previous.span,
                                             "inside a call of another thread"});
        if (call.id + call.span > previous.id + previous.span)
            previous = call;
    }
    cursor_close(cursor);
}

static void leave_stretches(const stretch_list *stretches, struct safe_call *safe)
{
    for (bool moved = true; moved;) {
        moved = false;
        EACH (stretch, stretches) {
            if (stretch->first >= safe->id || stretch->last < safe->id)
                continue;
            safe->id = stretch->first;
            safe->reason = safe->reason ? safe->reason : stretch->reason;
            moved = true;
        }
    }
}

// The outermost call of the earliest work that may be pending at a call, or else that call.
static int64_t first_pending(struct trace *trace, int64_t id, int64_t earliest)
{
    struct call call;
    if (!trace_call(trace, id, &call))
        return id;
    size_t mark = limits_mark(trace);
    struct order *order = order_at_call(trace, &call);
    while (id >= earliest && order_next_pending(order, &call))
        id = (int64_t)smaller(id, trace_outermost(trace, &call).id);
    order_end(order);
    limits_forget(trace, mark);
    return id;
}

struct safe_call safe_call_find(struct trace *trace, const struct call *call, bool may_wait)
{
    struct call outer = trace_outermost(trace, call);
    struct safe_call nearest = {.id = outer.id};
    stretch_list stretches = {0};
    add_captures(trace, &outer, &stretches);
    add_open_calls(trace, &outer, &stretches);
    leave_stretches(&stretches, &nearest);
    struct safe_call idle = nearest;
    int64_t earliest = nearest.id - FARTHEST_BACK;
    for (int64_t first; !may_wait && idle.id >= earliest &&
                        (first = first_pending(trace, idle.id, earliest)) < idle.id;) {
        idle.id = first;
        idle.reason = idle.reason ? idle.reason : "amid pending work";
        leave_stretches(&stretches, &idle);
    }
    free(stretches.items);
    nearest.waits = true;
    return idle.id >= earliest ? idle : nearest;
}
