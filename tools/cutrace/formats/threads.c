#include "tools/cutrace/formats/threads.h"

#include <signal.h>

#include "base/numbers.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/traceback.h"
#include "tools/cutrace/formats/work.h"

enum { PROCESSES_SHOWN = 8, WAITING_SHOWN = 16, OUTSIDE_SHOWN = 4, PENDING_SHOWN = 8 };
enum { MOST_THREADS_SEARCHED = 256 }; // for the work that they wait for, in JSON

static bool is_sent_from_outside(int64_t signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGKILL || signal == SIGHUP ||
           signal == SIGQUIT || signal == SIGALRM || signal == SIGXCPU;
}

struct thread_states threads_to_show(struct trace *trace, int64_t process)
{
    bool is_over = trace_is_over(trace);
    int64_t signal = trace_number(trace, "signal");
    if (is_over && !signal && !trace_number(trace, "exit status"))
        return (struct thread_states){0};
    struct thread_states states = threads_survey(trace, process);
    bool is_complete = trace_number(trace, "complete");
    bool may_hang = !is_over || (is_complete && is_sent_from_outside(signal));
    EACH (state, &states.list)
        may_hang |= thread_is_stuck(state);
    if (!may_hang)
        states.list.count = 0;
    return states;
}

// The threads of one process, which lie side by side in the list.
struct process_view {
    const struct thread_state *first, *end;
    const struct thread_state *latest; // outside CUDA, if no thread waits
    bool waits;
};

// NCCL's helper threads say nothing of the program.
static bool is_nccls(struct trace *trace, const struct thread_state *state)
{
    return state->activity == THREAD_OUTSIDE && state->call.api->flags & API_OF_NCCL &&
           !trace_location(trace, &state->call);
}

static struct process_view view_process(struct trace *trace, const struct thread_states *states,
                                        const struct thread_state *first)
{
    struct process_view view = {.first = first, .end = first};
    for (; view.end < states->list.items + states->list.count &&
           view.end->call.process == first->call.process;
         view.end++) {
        view.waits |= view.end->activity != THREAD_OUTSIDE;
        if (!is_nccls(trace, view.end) && (!view.latest || view.end->age < view.latest->age))
            view.latest = view.end;
    }
    view.latest = view.waits ? NULL : view.latest;
    return view;
}

static const char *target_name(enum wait_target target)
{
    return target == WAIT_NONE      ? NULL
           : target == WAIT_CONTEXT ? "context"
           : target == WAIT_EVENT   ? "event"
                                    : "stream";
}

static void print_pending(FILE *stream, struct trace *trace, const struct thread_state *state)
{
    const char *target = target_name(thread_wait_target(trace, state));
    struct work_groups pending = thread_pending_work(trace, state);
    size_t count = pending.list.count;
    if (target && count)
        print_line(stream, "    waits for this work, oldest first:");
    else if (target)
        print_line(stream, "    waits for its %s, which has no unfinished work in the trace",
                   target);
    else if (count)
        print_line(stream, "    work not known to have finished, oldest first:");
    struct text line = {0};
    for (size_t i = 0; i < count; i++) {
        // The oldest may hold up the rest, and the latest are nearest to the wait.
        if (count > PENDING_SHOWN + 1 && i == PENDING_SHOWN / 2) {
            print_line(stream, "      %zu more kernels or lines; see --json",
                       count - PENDING_SHOWN);
            i = count - PENDING_SHOWN / 2;
        }
        text_clear(&line);
        work_describe_group(&line, trace, &pending.list.items[i]);
        print_line(stream, "      %s", line.data);
    }
    text_free(&line);
    work_groups_free(&pending);
}

static void add_activity(struct text *line, const struct thread_state *state)
{
    const char *api = state->call.api->name;
    if (state->activity == THREAD_IN_CALL)
        text_add(line, "in %s (call %" PRId64 ") for ", api, state->call.id);
    else
        text_add(line, state->activity == THREAD_POLLING ? "polling for " : "no CUDA call for ");
    thread_add_age(line, state);
    if (state->activity == THREAD_POLLING)
        text_add(line, ", with %" PRId64 " calls of %s (the last is call %" PRId64 ")",
                 state->polls, api, state->call.id);
    else if (state->activity == THREAD_OUTSIDE)
        text_add(line, ", since %s (call %" PRId64 ")", api, state->call.id);
}

static void print_thread(FILE *stream, struct trace *trace, const struct thread_state *state,
                         int64_t time, bool whole)
{
    const struct thread *thread = trace_thread(trace, state->call.thread);
    struct text line = {0};
    text_add(&line, "  thread %" PRId64 " (%s%stid %" PRId64 "): ", thread->id, thread->name,
             *thread->name ? ", " : "", thread->tid);
    add_activity(&line, state);
    text_print_line(&line, stream);
    text_clear(&line);
    traceback_add_ranges(&line, trace, &state->call, time);
    if (line.length)
        print_line(stream, "    in NVTX range %s", line.data);
    if (trace_operation(trace, &state->call).backward)
        print_line(stream, "    in the backward pass of:");
    traceback_print_frames(stream, trace, &state->call, whole, 4);
    text_free(&line);
}

static void print_process_heading(FILE *stream, struct trace *trace,
                                  const struct thread_state *first, const char *name)
{
    struct text line = {0};
    int64_t id = first->call.process;
    text_add(&line, "Threads of process %" PRId64 "%s%s", id, name ? " of " : "", name ? name : "");
    EACH (process, trace_processes(trace)) {
        if (process->id != id)
            continue;
        struct job_rank place = trace_rank(trace, id);
        text_add(&line, " (pid %" PRId64, process->pid);
        if (place.size)
            text_add(&line, ", rank %d", place.rank);
        text_add(&line, ")");
    }
    print_line(stream, "%s, %s:", line.data,
               first->has_ended            ? "when it ended"
               : trace_opening_time(trace) ? "now, by this machine's clock"
                                           : "when the trace was last written");
    text_free(&line);
}

// Of the threads outside CUDA, most may have ended, so the main one and the latest are shown.
static bool is_recent(struct trace *trace, const struct process_view *view,
                      const struct thread_state *state)
{
    int later = 0;
    for (const struct thread_state *other = view->end;
         later < OUTSIDE_SHOWN && other-- > view->first;)
        later += other->activity == THREAD_OUTSIDE && other->call.id > state->call.id &&
                 !is_nccls(trace, other);
    return state == view->first || state == view->latest || later < OUTSIDE_SHOWN;
}

static void print_process(FILE *stream, struct trace *trace, const struct process_view *view,
                          int64_t time, bool whole)
{
    size_t waiting = 0;
    size_t outside = 0;
    for (const struct thread_state *state = view->first; state < view->end; state++) {
        bool waits = state->activity != THREAD_OUTSIDE;
        if (waits && waiting++ >= WAITING_SHOWN)
            continue;
        if (!waits && (is_nccls(trace, state) || !is_recent(trace, view, state))) {
            outside++;
            continue;
        }
        print_thread(stream, trace, state, time, whole);
        if (waits || state == view->latest)
            print_pending(stream, trace, state);
    }
    if (waiting > WAITING_SHOWN)
        print_line(stream, "  %zu more in a call or polling; see --json", waiting - WAITING_SHOWN);
    if (outside)
        print_line(stream, "  %zu more outside CUDA, or of NCCL's own; see --json", outside);
}

void threads_print(FILE *stream, struct trace *trace, const struct thread_states *states,
                   const char *name, bool whole)
{
    size_t processes = 0;
    // Those that wait come first, as a job may have many helpers that ended long ago.
    for (int waits = true; waits >= 0; waits--) {
        for (size_t i = 0; i < states->list.count;) {
            struct process_view view = view_process(trace, states, &states->list.items[i]);
            i += view.end - view.first;
            if (view.waits != waits || processes++ >= PROCESSES_SHOWN)
                continue;
            fputc('\n', stream);
            print_process_heading(stream, trace, view.first, name);
            print_process(stream, trace, &view, states->time, whole);
        }
    }
    if (processes > PROCESSES_SHOWN)
        print_line(stream, "%zu more process%s; see --process N or --json",
                   processes - PROCESSES_SHOWN, plural_es(processes - PROCESSES_SHOWN));
}

static cJSON *json_pending(struct trace *trace, const struct thread_state *state)
{
    cJSON *list = cJSON_CreateArray();
    struct work_groups pending = thread_pending_work(trace, state);
    EACH (group, &pending.list)
        cJSON_AddItemToArray(list, work_json_group(trace, group, &group->first));
    work_groups_free(&pending);
    return list;
}

static cJSON *json_thread(struct trace *trace, const struct thread_state *state, int64_t time)
{
    static const char *const activities[] = {
        [THREAD_IN_CALL] = "in call", [THREAD_POLLING] = "polling", [THREAD_OUTSIDE] = "outside"};
    static const char *const bounds[] = {
        [AGE_EXACT] = "exact", [AGE_AT_LEAST] = "at least", [AGE_AT_MOST] = "at most"};
    const struct thread *thread = trace_thread(trace, state->call.thread);
    cJSON *object = cJSON_CreateObject();
    value_add(object, "trace", value_from_text(trace_path(trace)));
    value_add(object, "process", value_from_signed(state->call.process));
    value_add(object, "thread", value_from_signed(thread->id));
    value_add(object, "tid", value_from_signed(thread->tid));
    value_add(object, "name", value_from_text(thread->name));
    value_add(object, "state", value_from_text(activities[state->activity]));
    value_add(object, "call", json_call(trace, &state->call));
    value_add(object, "age", value_from_signed(state->age));
    value_add(object, "age_is", value_from_text(bounds[state->bound]));
    value_add(object, "polls", value_from_signed(state->polls));
    value_add(object, "waits_for", value_from_text(target_name(thread_wait_target(trace, state))));
    traceback_add_json(object, trace, &state->call, time);
    return object;
}

void threads_add_json(cJSON *list, struct trace *trace, const struct thread_states *states,
                      bool whole)
{
    size_t searched = 0;
    struct process_view view = {0};
    EACH (state, &states->list) {
        if (!view.end || state == view.end)
            view = view_process(trace, states, state);
        cJSON *object = json_thread(trace, state, states->time);
        bool is_asked = state->activity != THREAD_OUTSIDE || state == view.latest;
        value_add(object, "pending",
                  is_asked && searched++ < MOST_THREADS_SEARCHED ? json_pending(trace, state)
                                                                 : cJSON_CreateNull());
        if (whole)
            traceback_add_json_stack(object, trace, &state->call);
        cJSON_AddItemToArray(list, object);
    }
    if (searched > MOST_THREADS_SEARCHED)
        limit_reached(trace, "pending work was sought for only the first %d threads that wait",
                      MOST_THREADS_SEARCHED);
}
