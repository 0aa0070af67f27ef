#include "tools/cutrace/formats/cuts.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "tracer/collector/window/window.h"

struct dropped cuts_dropped(struct trace *trace)
{
    struct dropped dropped = {0};
    EACH (process, trace_processes(trace)) {
        const struct cut *cut = trace_cut(trace, process->id);
        dropped.calls += cut ? cut->calls : 0;
        dropped.failures += cut ? cut->failures : 0;
    }
    return dropped;
}

static uint64_t snapshot_bytes(struct trace *trace, int64_t process)
{
    uint64_t bytes = 0;
    EACH (piece, trace_pieces(trace, process))
        bytes += piece->size;
    return bytes;
}

void cuts_print_process(struct trace *trace, int64_t process)
{
    const struct cut *cut = trace_cut(trace, process);
    if (!cut)
        return;
    struct text line = {0};
    text_add(&line, "  dropped   %" PRId64 " call%s of the first %.3f s, before call %" PRId64,
             cut->calls, plural(cut->calls), (double)cut->time / SECOND, cut->before);
    if (cut->failures)
        text_add(&line, "; %" PRId64 " of them failed", cut->failures);
    text_print_line(&line, stdout);
    text_free(&line);
    if (cut->has_snapshot)
        print_line(stdout, "  snapshot  %" PRIu64 " bytes of memory, as it was then",
                   snapshot_bytes(trace, process));
}

void cuts_print_cost(struct trace *trace)
{
    if (!trace_number(trace, "window"))
        return;
    double seconds = (double)trace_number(trace, "snapshot time") / SECOND;
    print_line(stdout,
               "snapshots   %" PRId64 " for a window of %g s; they held the program up for %.3f s "
               "(%.1f%% of the run), read %" PRId64 " bytes and wrote %" PRId64,
               trace_number(trace, "snapshots"), (double)trace_number(trace, "window") / SECOND,
               seconds, 100 * seconds * SECOND / (double)trace_end_time(trace),
               trace_number(trace, "snapshot bytes read"),
               trace_number(trace, "snapshot bytes written"));
    if (trace_number(trace, "snapshot time") > trace_end_time(trace) / 10)
        print_line(stdout, "warning     " SNAPSHOT_COST_WARNING);
}

cJSON *cuts_json_process(struct trace *trace, int64_t process)
{
    const struct cut *cut = trace_cut(trace, process);
    if (!cut)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    value_add(object, "before", value_from_signed(cut->before));
    value_add(object, "time", value_from_signed(cut->time));
    value_add(object, "calls", value_from_signed(cut->calls));
    value_add(object, "failures", value_from_signed(cut->failures));
    value_add(object, "snapshot_bytes",
              cut->has_snapshot ? value_from_unsigned(snapshot_bytes(trace, process))
                                : cJSON_CreateNull());
    return object;
}

cJSON *cuts_json_cost(struct trace *trace)
{
    if (!trace_number(trace, "window"))
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    value_add(object, "window", value_from_signed(trace_number(trace, "window")));
    value_add(object, "count", value_from_signed(trace_number(trace, "snapshots")));
    value_add(object, "time", value_from_signed(trace_number(trace, "snapshot time")));
    value_add(object, "bytes_read", value_from_signed(trace_number(trace, "snapshot bytes read")));
    value_add(object, "bytes_written",
              value_from_signed(trace_number(trace, "snapshot bytes written")));
    return object;
}
