#include "analysis/model/threads.h"

#include <cuda.h>

#include "analysis/model/accesses.h"
#include "base/numbers.h"

#define LONG_WAIT_BEFORE_END (2 * SECOND)
#define LONG_WAIT_SO_FAR (10 * SECOND)
#define LONGEST_POLL_PAUSE SECOND // beyond twice the usual one

enum { FEWEST_POLLS = 3 };

// The last moment that a trace knows of. A process that hangs adds no call, but the recorder notes
// when it last saw a collective pending.
static int64_t find_present(struct trace *trace)
{
    int64_t time = trace_end_time(trace);
    if (trace_is_over(trace))
        return time;
    struct cursor *cursor = trace_select_collectives(trace, 0);
    for (struct collective collective; cursor_next_collective(cursor, &collective);)
        time = collective.end > time ? collective.end : time;
    cursor_close(cursor);
    int64_t opened = trace_opening_time(trace);
    return opened > time ? opened : time;
}

static bool is_program(struct trace *trace, int64_t id)
{
    EACH (process, trace_processes(trace)) {
        if (process->id == id)
            return process->pid == trace_number(trace, "pid");
    }
    return false;
}

static void set_age(struct thread_state *state, struct trace *trace, int64_t since, int64_t present)
{
    const struct call *call = &state->call;
    uint64_t end = trace_process_end(trace, call->process);
    bool is_closed = !call->returned && end == PROCESS_UNSEEN &&
                     trace_fact(trace, call->id, FACT_PROCESS_END, &end);
    bool is_over = trace_is_over(trace);
    state->has_ended = end != PROCESS_UNSEEN || trace_number(trace, "complete");
    state->age = present > since ? present - since : 0;
    state->is_cut_off = !state->has_ended && (is_over || is_closed);
    if (state->has_ended || state->is_cut_off)
        state->bound = is_over && state->has_ended && is_program(trace, call->process)
                           ? AGE_EXACT
                           : AGE_AT_MOST;
    else
        state->bound = trace_opening_time(trace) ? AGE_EXACT : AGE_AT_LEAST;
}

// In a live trace, a nested wait in flight lies beyond its parent's span.
static struct call innermost_in_flight(struct trace *trace, const struct call *outer)
{
    struct call inner = *outer;
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = outer->process,
                                                                     .thread = outer->thread,
                                                                     .first = outer->id,
                                                                     .driver = true,
                                                                     .failed = true});
    for (struct call call; cursor_next(cursor, &call);) {
        if (!call.returned)
            inner = call;
    }
    cursor_close(cursor);
    return inner;
}

static struct thread_state describe_call(struct trace *trace, const struct call *call,
                                         int64_t present)
{
    struct thread_state state = {.activity = call->returned ? THREAD_OUTSIDE : THREAD_IN_CALL,
                                 .call = *call,
                                 .inner =
                                     call->returned ? *call : innermost_in_flight(trace, call)};
    set_age(&state, trace, call->start + call->duration, present);
    return state;
}

struct thread_state thread_in_call(struct trace *trace, const struct call *call)
{
    return describe_call(trace, call, find_present(trace));
}

// What a loop may call between its polls.
static bool is_passive(const struct call *call)
{
    const struct api *api = call->api;
    return api->kind == KIND_POLL || api->class == CLASS_QUERY ||
           api->flags & (API_HOT | API_ECHO) || api_switches_context(api) ||
           (api->domain == DOMAIN_RUNTIME && api->kind == KIND_OTHER && !api->effect &&
            api_role(api, ROLE_DEVICE));
}

static bool poll_alike(struct trace *trace, const struct call *a, const struct call *b)
{
    if (a->api != b->api || a->arguments == b->arguments)
        return a->api == b->api;
    trace_trim(trace);
    return cJSON_Compare(trace_arguments(trace, a), trace_arguments(trace, b), true);
}

// Finds the polls of one stream or event that were not ready, and with which a thread's calls end.
static void find_polling(struct trace *trace, struct thread_state *state, int64_t first,
                         int64_t present)
{
    struct call last = {0};
    int64_t since = 0;
    int64_t polls = 0;
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = state->call.process,
                                                                     .thread = state->call.thread,
                                                                     .first = first,
                                                                     .last = state->call.id,
                                                                     .outermost = true,
                                                                     .backward = true});
    for (struct call call; cursor_next(cursor, &call) && is_passive(&call);) {
        if (call.api->kind != KIND_POLL || !call.returned)
            continue;
        if (!last.id && call.code == CUDA_ERROR_NOT_READY)
            last = call;
        if (last.id && !poll_alike(trace, &call, &last))
            continue;
        if (call.code != CUDA_ERROR_NOT_READY)
            break;
        since = call.start;
        polls++;
    }
    cursor_close(cursor);
    if (polls < FEWEST_POLLS)
        return;
    int64_t usual = (last.start - since) / (polls - 1);
    bool has_stopped = present - last.start > 2 * usual + LONGEST_POLL_PAUSE;
    // A process that ended at an unknown time may have polled to its end.
    if (has_stopped && state->bound != AGE_AT_MOST)
        return;
    *state = (struct thread_state){.activity = THREAD_POLLING,
                                   .call = last,
                                   .inner = accesses_driver_call(trace, &last),
                                   .polls = polls};
    set_age(state, trace, since, has_stopped ? last.start : present);
    state->bound = state->bound == AGE_AT_MOST ? AGE_AT_LEAST : state->bound;
}

// Ids of calls, by thread.
struct landmarks {
    struct map in_flight;  // which a live trace does not count as its thread's last
    struct map first_poll; // that was not ready
};

static struct landmarks find_landmarks(struct trace *trace, int64_t process)
{
    struct landmarks found = {0};
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .outermost = true, .failed = true});
    for (struct call call; cursor_next(cursor, &call);) {
        if (!call.returned)
            map_set(&found.in_flight, call.thread, call.id);
        else if (call.code == CUDA_ERROR_NOT_READY && !map_get(&found.first_poll, call.thread))
            map_set(&found.first_poll, call.thread, call.id);
    }
    cursor_close(cursor);
    return found;
}

struct thread_states threads_survey(struct trace *trace, int64_t process)
{
    struct thread_states states = {.time = find_present(trace)};
    struct landmarks landmarks = find_landmarks(trace, process);
    id_list threads = trace_threads(trace, process);
    EACH (thread, &threads) {
        int64_t id = (int64_t)map_get(&landmarks.in_flight, *thread);
        int64_t first_poll = (int64_t)map_get(&landmarks.first_poll, *thread);
        struct call call;
        if (!trace_call(trace, id ? id : trace_thread(trace, *thread)->last_call, &call) ||
            (call.parent && !trace_call(trace, call.parent, &call)))
            continue;
        struct thread_state state = describe_call(trace, &call, states.time);
        if (first_poll && (call.returned || state.age < LONGEST_POLL_PAUSE))
            find_polling(trace, &state, first_poll, states.time);
        PUSH(&states.list, state);
    }
    free(threads.items);
    map_free(&landmarks.in_flight, NULL);
    map_free(&landmarks.first_poll, NULL);
    return states;
}

bool thread_is_stuck(const struct thread_state *state)
{
    return state->activity != THREAD_OUTSIDE && !state->is_cut_off &&
           state->age >= (state->has_ended ? LONG_WAIT_BEFORE_END : LONG_WAIT_SO_FAR);
}

enum wait_target thread_wait_target(struct trace *trace, const struct thread_state *state)
{
    return state->activity == THREAD_OUTSIDE ? WAIT_NONE
                                             : order_recorded_wait(trace, &state->inner);
}

static int compare_first_calls(const void *left, const void *right)
{
    const struct work_group *a = left;
    const struct work_group *b = right;
    return compare_ids(&a->first.id, &b->first.id);
}

struct work_groups thread_pending_work(struct trace *trace, const struct thread_state *state)
{
    struct call from = state->inner;
    enum wait_target target = thread_wait_target(trace, state);
    if (state->activity == THREAD_OUTSIDE) {
        from.id = trace_last_call(trace) + 1;
        from.start = INT64_MAX;
    }
    if (target == WAIT_NONE) {
        bool has_stream = !from.returned && KIND_BIT(from.api->kind) & KINDS_OF_WORK;
        target = has_stream ? WAIT_STREAM : WAIT_CONTEXT;
    }
    struct work_groups groups = {0};
    struct order *order = order_at_wait(trace, &from, target);
    for (struct call call; order_next_pending(order, &call);)
        work_groups_add(&groups, trace, &call);
    order_end(order);
    map_free(&groups.positions, NULL);
    if (groups.list.items)
        qsort(groups.list.items, groups.list.count, sizeof *groups.list.items, compare_first_calls);
    return groups;
}

void thread_add_age(struct text *text, const struct thread_state *state)
{
    static const char *const bounds[] = {
        [AGE_EXACT] = "", [AGE_AT_LEAST] = "at least ", [AGE_AT_MOST] = "up to "};
    int64_t seconds = state->age / SECOND;
    text_add(text, "%s", bounds[state->bound]);
    if (seconds >= 3600)
        text_add(text, "%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
    else if (seconds >= 60)
        text_add(text, "%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
    else
        text_add(text, "%.1f s", (double)state->age / SECOND);
}
