#include "tracer/collector/verdicts.h"

#include "analysis/model/failures.h"
#include "base/numbers.h"

// A scheduler that is ending the job may not wait long, and --max-size leaves little room.
#define LONGEST_TIME SECOND
enum { MOST_STORED = 4096 };

struct stored_verdict {
    int64_t call;
    bool is_handled;
};

void verdicts_write(struct writer *writer)
{
    if (writer_error(writer))
        return;
    VECTOR(struct stored_verdict) verdicts = {0};
    int64_t deadline = clock_now() + LONGEST_TIME;
    struct trace *trace = writer_read(writer);
    int64_t last = trace_last_call(trace);
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.outermost = true, .failed = true});
    for (struct call call; cursor_next(cursor, &call); trace_trim(trace)) {
        if (verdicts.count == MOST_STORED || clock_now() > deadline) {
            last = call.id - 1;
            break;
        }
        enum verdict verdict = call.returned ? failure_judge(trace, &call) : VERDICT_ROUTINE;
        if (verdict != VERDICT_ROUTINE)
            PUSH(&verdicts, (struct stored_verdict){call.id, verdict == VERDICT_HANDLED});
    }
    cursor_close(cursor);
    trace_close(trace);
    EACH (verdict, &verdicts)
        writer_add_fact(writer, verdict->call, FACT_HANDLED, verdict->is_handled);
    writer_set_number(writer, "judged up to", last);
    free(verdicts.items);
}
