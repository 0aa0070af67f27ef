#include "analysis/explain/hang.h"

#include <signal.h>
#include <string.h>

#include "analysis/model/limits.h"

bool hang_is_open_question(struct trace *trace, const struct call *call)
{
    if (call->returned || trace_is_over(trace))
        return false;
    struct thread_state state = thread_in_call(trace, call);
    return !state.has_ended && !thread_is_stuck(&state);
}

static void add_end(struct text *message, struct trace *trace, const struct thread_state *state)
{
    int signal = (int)trace_number(trace, "signal");
    if (signal)
        text_add(message, " when it died of signal %d (%s).", signal, strsignal(signal));
    else if (state->has_ended || trace_is_over(trace))
        text_add(message, " when it ended.");
    else if (trace_opening_time(trace))
        text_add(message, ", and may be hung.");
    else
        text_add(message, " when the trace was last written, and may be hung.");
}

static void add_pending_work(struct diagnosis *diagnosis, struct trace *trace,
                             const struct thread_state *state)
{
    if (thread_wait_target(trace, state) == WAIT_NONE)
        return;
    struct work_groups pending = thread_pending_work(trace, state);
    size_t count = 0;
    EACH (group, &pending.list)
        count += group->count;
    if (count) {
        const struct call *oldest = &pending.list.items->first;
        text_add(&diagnosis->message, " It waits for ");
        work_add_name(&diagnosis->message, trace, oldest);
        text_add(&diagnosis->message, " (call %" PRId64 ")", trace_outermost(trace, oldest).id);
        if (count > 1)
            text_add(&diagnosis->message, " and the work of %zu later call%s", count - 1,
                     plural(count - 1));
        text_add(&diagnosis->message, ", which the trace did not see finish.");
    }
    work_groups_free(&pending);
}

static void explain_wait(struct diagnosis *diagnosis, struct trace *trace,
                         const struct thread_state *state)
{
    struct text *message = &diagnosis->message;
    bool is_past = state->has_ended || !trace_opening_time(trace);
    bool is_polling = state->activity == THREAD_POLLING;
    diagnosis->is_hang = true;
    diagnosis->kind = is_polling ? "poll-never-ready" : "call-never-returned";
    text_add(message, "The %s ", trace_number(trace, "signal") ? "program" : "process");
    if (is_polling || thread_is_stuck(state)) {
        text_add(message, "%s been %s for ", is_past ? "had" : "has",
                 is_polling ? "polling" : "inside this call");
        thread_add_age(message, state);
    } else {
        text_add(message, "was inside this call");
    }
    add_end(message, trace, state);
    add_pending_work(diagnosis, trace, state);
}

void hang_explain_call(struct diagnosis *diagnosis, struct trace *trace)
{
    struct thread_state state = thread_in_call(trace, &diagnosis->call);
    explain_wait(diagnosis, trace, &state);
}

static struct diagnosis diagnose_stuck(struct trace *trace, const struct thread_state *state)
{
    if (state->activity == THREAD_IN_CALL)
        return diagnose_call(trace, &state->call);
    struct diagnosis diagnosis = {.call = state->call,
                                  .beyond_replay = "a replay does not wait by polling"};
    size_t mark = limits_mark(trace);
    explain_wait(&diagnosis, trace, state);
    limits_take(trace, mark, &diagnosis.details);
    return diagnosis;
}

// A thread in a call comes before one that polls, as a framework's watchdog polls what others wait
// for.
static bool tells_more(const struct thread_state *a, const struct thread_state *b)
{
    return !b || (a->activity != b->activity ? a->activity < b->activity : a->age > b->age);
}

static const struct thread_state *find_stuck(struct trace *trace,
                                             const struct thread_states *threads, int64_t process)
{
    const struct thread_state *found = NULL;
    if (*trace_text(trace, "exit status") && !trace_number(trace, "exit status"))
        return NULL;
    EACH (state, &threads->list) {
        // A process that ended at an unknown time may have crashed in a call that does not wait.
        bool is_doubtful =
            state->bound == AGE_AT_MOST && thread_wait_target(trace, state) == WAIT_NONE;
        if ((!process || state->call.process == process) && thread_is_stuck(state) &&
            !is_doubtful && tells_more(state, found))
            found = state;
    }
    return found;
}

// Whether the process gave the GPU more work after an error.
static bool went_on(struct trace *trace, const struct call *error)
{
    if (failures_find_fault(trace, error->process, &(struct call){0}))
        return false;
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = error->process,
                                                                     .first = error->id + 1,
                                                                     .kinds = KINDS_OF_WORK,
                                                                     .outermost = true});
    bool found = false;
    for (struct call call; !found && cursor_next(cursor, &call);)
        found = call.returned && !call.code;
    cursor_close(cursor);
    return found;
}

// A program that is killed is often inside some short call, such as one of its polls.
static bool was_only_interrupted(struct trace *trace, const struct diagnosis *diagnosis)
{
    int64_t signal = trace_number(trace, "signal");
    if (!diagnosis->is_hang || signal == SIGABRT || signal == SIGFPE || signal == SIGILL)
        return false;
    struct thread_state state = thread_in_call(trace, &diagnosis->call);
    return !thread_is_stuck(&state);
}

struct diagnosis diagnose_run(struct trace *trace, const struct failures *failures,
                              const struct thread_states *threads)
{
    struct diagnosis first = diagnose_process(trace, failures);
    const struct call *error = &first.call;
    const struct thread_state *stuck = find_stuck(trace, threads, error->process);
    if (!stuck || (first.kind && !(error->returned ? went_on(trace, error)
                                                   : was_only_interrupted(trace, &first))))
        return first;
    struct diagnosis hang = diagnose_stuck(trace, stuck);
    if (error->returned) {
        text_add(&hang.message,
                 " Before that, %s had returned %s, and the program went on; see 'cutrace explain "
                 "--call %" PRId64 "'.",
                 error->api->name, api_result_name(error->api->domain, error->code), error->id);
        diagnosis_relate(&hang, trace, error->id, "failed first");
    }
    diagnosis_free(&first);
    return hang;
}
