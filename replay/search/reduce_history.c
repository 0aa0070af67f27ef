// Replaces a long history by a snapshot of what it left behind.
#include <unistd.h>

#include "analysis/model/limits.h"
#include "analysis/model/snapshot/pieces.h"
#include "analysis/model/snapshot/safe_call.h"
#include "replay/search/reducer.h"
#include "replay/search/trim.h"

// Launches and copies, among which a search is as quick as a snapshot.
enum { SHORT_HISTORY = 32 };

static bool has_long_history(const struct reducer *reducer, int64_t before)
{
    struct search *search = reducer->search;
    struct cursor *cursor =
        trace_select(search->trace, (struct call_filter){.process = search->process,
                                                         .last = before - 1,
                                                         .kinds = KINDS_OF_WORK,
                                                         .driver = true});
    size_t count = 0;
    for (struct call call; count <= SHORT_HISTORY && cursor_next(cursor, &call);)
        count++;
    cursor_close(cursor);
    return count > SHORT_HISTORY;
}

int64_t reducer_first_pinned_work(const struct reducer *reducer)
{
    struct trace *trace = reducer->search->trace;
    int64_t first = reducer->bisection->diagnosis.call.id;
    struct call call;
    EACH (id, &reducer->pinned) {
        if (*id < first && !cut_after(trace, reducer->search->process, *id) &&
            trace_call(trace, *id, &call) && KIND_BIT(call.api->kind) & KINDS_OF_WORK)
            first = *id;
    }
    return first;
}

// Writes a trace that starts at a call, with the memory that the pinned calls and the units reach.
static bool trim_for(struct reducer *reducer, int64_t from, const id_list *units, const char *path)
{
    struct search *search = reducer->search;
    id_list chosen = {0};
    EACH (id, &reducer->pinned)
        PUSH(&chosen, *id);
    EACH (id, units)
        PUSH(&chosen, *id);
    struct map objects = {0};
    id_list calls = slice_close(reducer->slicer, &chosen);
    EACH (id, &calls)
        slice_add_memory(reducer->slicer, *id, &objects);
    struct trim trim = {.process = search->process,
                        .from = from,
                        .last = reducer->last,
                        .objects = &objects,
                        .output = path,
                        .time_limit = search->time_limit};
    struct outcome outcome = {0};
    bool is_written = trim_run(search->trace, &trim, &outcome);
    search->trials++;
    if (trim.error)
        warn("cannot write the snapshot %s: %s. Going on without it, which is slower", path,
             trim.error);
    free(trim.error);
    outcome_free(&outcome);
    map_free(&objects, NULL);
    free(calls.items);
    free(chosen.items);
    return is_written;
}

bool reducer_attempt_from(struct reducer *reducer, int64_t id, const id_list *units)
{
    struct search *search = reducer->search;
    struct trace *whole = search->trace;
    struct call call;
    bool rests_on_data = reducer->bisection->diagnosis.check || api_result_is_sticky(search->code);
    if (!rests_on_data || reducer_must_stop(reducer) || !has_long_history(reducer, id) ||
        !trace_call(whole, id, &call))
        return false;
    int64_t from = safe_call_find(whole, &call, true).id;
    id_list later = {0};
    EACH (unit, units) {
        if (*unit >= from)
            PUSH(&later, *unit);
    }
    char *path = format_string("%s.snapshot", reducer->draft);
    bool found = false;
    if ((later.count || !units->count) && trim_for(reducer, from, &later, path)) {
        struct reducer trimmed = *reducer;
        search->trace = trace_open(path);
        size_t mark = limits_mark(search->trace);
        trimmed.slicer =
            slicer_create(search->trace, search->process, reducer->last, SLICE_WITH_PIECES);
        trimmed.has_snapshot = true;
        found = reducer_attempt(&trimmed, &later, 0, 0);
        if (found)
            reducer_minimize(&trimmed, &later);
        reducer->has_output = trimmed.has_output;
        slicer_free(trimmed.slicer);
        limits_forget(search->trace, mark);
        trace_close(search->trace);
        search->trace = whole;
    }
    unlink(path);
    free(path);
    free(later.items);
    return found;
}
