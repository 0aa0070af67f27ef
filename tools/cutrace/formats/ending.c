#include "tools/cutrace/formats/ending.h"

#include <string.h>

#include "tools/cutrace/formats/cuts.h"
#include "tools/cutrace/formats/plain.h"

bool ending_is_known(struct trace *trace)
{
    return trace_number(trace, "complete") && trace_last_call(trace) &&
           !cuts_dropped(trace).failures;
}

bool ending_is_clean(struct trace *trace)
{
    return ending_is_known(trace) && !trace_number(trace, "signal") &&
           !trace_number(trace, "exit status");
}

static void add_status(struct text *text, struct trace *trace)
{
    int signal = (int)trace_number(trace, "signal");
    if (signal && sigabbrev_np(signal))
        text_add(text, "; the program died of SIG%s", sigabbrev_np(signal));
    else if (signal)
        text_add(text, "; the program died of signal %d", signal);
    else if (*trace_text(trace, "exit status"))
        text_add(text, "; the program exited with %" PRId64, trace_number(trace, "exit status"));
}

static void add_last_call(struct text *text, struct trace *trace, int64_t process)
{
    struct call last;
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .outermost = true, .backward = true});
    bool found = false;
    while (!found && cursor_next(cursor, &last))
        found = !(last.api->flags & API_OF_NCCL);
    cursor_close(cursor);
    if (!found)
        return;
    text_add(text, "; its last %scall was %s (call %" PRId64 ")",
             ending_is_known(trace) ? "" : "recorded ", last.api->name, last.id);
    if (trace_location(trace, &last)) {
        text_add(text, ", ");
        plain_add_place(text, trace, &last);
    }
    if (!last.returned)
        text_add(text, ", which was still running");
}

char *ending_describe(struct trace *trace, const struct failures *failures)
{
    if (ending_is_clean(trace))
        return duplicate("No failure.");
    struct text text = {0};
    int64_t dropped = cuts_dropped(trace).failures;
    const char *failed = failures->handled_count ? "failed without being handled" : "failed";
    if (!trace_last_call(trace))
        text_add(&text, "Cannot tell: no CUDA call was recorded");
    else if (dropped)
        text_add(&text,
                 "Cannot tell: %" PRId64 " call%s failed in the part of the run that was dropped, "
                 "and none since",
                 dropped, plural(dropped));
    else if (trace_opening_time(trace))
        text_add(&text, "Cannot tell: the program is still running, and no call has %s", failed);
    else if (!ending_is_known(trace))
        text_add(&text, "Cannot tell: the trace is incomplete, and no call in it %s", failed);
    else
        text_add(&text, "No CUDA call %s", failed);
    add_status(&text, trace);
    add_last_call(&text, trace, failures->process);
    text_add(&text, ".");
    return text.data;
}
