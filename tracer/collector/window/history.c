#include "tracer/collector/window/history.h"

#include "analysis/model/failures.h"
#include "analysis/model/limits.h"
#include "analysis/model/snapshot/safe_call.h"
#include "tracer/collector/calls.h"

int64_t history_now(const struct history *history)
{
    return history->assembler ? history->assembler->latest_start : history->last_call;
}

static void drop(struct history *history, const struct cut *cut, const id_list *kept,
                 struct epoch epoch)
{
    struct writer *writer = history->window->recording->writer;
    struct assembler *assembler = history->assembler;
    struct process *row = assembler ? &assembler->process : &history->row;
    writer_drop(writer, cut, kept, epoch);
    row->calls -= cut->calls - history->cut.calls;
    writer_put_process(writer, row);
    history->cut = *cut;
    history->window->is_uncommitted = true;
    if (assembler) {
        tokens_forget(&assembler->tokens, cut->before);
        timeline_forget(&assembler->timeline, cut);
    }
}

void history_drop_to_snapshot(struct history *history)
{
    struct writer *writer = history->window->recording->writer;
    struct snapshot *snapshot = &history->snapshot;
    EACH (gap, &snapshot->parts.gaps)
        writer_add_warning(writer, history->process, *gap);
    if (snapshot->lacks_part)
        writer_add_warning(writer, history->process, UNREAD_PART_WARNING);
    drop(history, &snapshot->set_up.cut, &snapshot->set_up.calls, snapshot->epoch);
    snapshot_clear(snapshot);
}

void history_drop_snapshot(struct history *history)
{
    writer_drop_snapshot(history->window->recording->writer, history->process,
                         history->snapshot.set_up.cut.before);
    history->window->is_uncommitted = true;
    snapshot_clear(&history->snapshot);
}

void history_drop_all(struct history *history)
{
    struct recording *recording = history->window->recording;
    struct cut cut = {.process = history->process,
                      .before = writer_next_call(recording->writer),
                      .time = history->window->latest_call,
                      .calls = history->cut.calls + history->row.calls,
                      .failures = history->cut.failures};
    drop(history, &cut, &(id_list){0}, recording_begin_epoch(recording));
    snapshot_clear(&history->snapshot);
}

// One that hangs may be the failure.
static void keep_open_calls(const struct assembler *assembler, struct set_up *set_up)
{
    for (unsigned ring = 0; assembler && ring < MOST_RINGS; ring++) {
        const struct ring_thread *thread = assembler->threads[ring];
        for (unsigned i = 0; thread && i < thread->depth; i++) {
            int64_t id = thread->open[i].call.id;
            if (!id || id >= set_up->cut.before || id_list_has(&set_up->calls, id))
                continue;
            set_up->cut.calls -= i == 0;
            PUSH(&set_up->calls, id);
            id_list_sort(&set_up->calls);
        }
    }
}

// A cut with no snapshot is not replayed, so it may part a capture if there is no other place.
static bool find_middle(const struct history *history, struct trace *trace, struct call *middle)
{
    struct call_filter filter = {
        .process = history->process, .first = history->cut.before, .outermost = true};
    struct call first, last;
    if (!trace_find(trace, filter, &first))
        return false;
    filter.backward = true;
    trace_find(trace, filter, &last);
    filter.backward = false;
    filter.first = first.id + (last.id - first.id + 1) / 2;
    if (!trace_find(trace, filter, middle))
        return false;
    int64_t safe = safe_call_find(trace, middle, true).id;
    if (safe > first.id)
        trace_call(trace, safe, middle);
    return middle->id > first.id;
}

bool history_drop_half(struct history *history)
{
    struct recording *recording = history->window->recording;
    if (history->assembler)
        assembler_flush(history->assembler, NULL);
    struct trace *trace = writer_read(recording->writer);
    size_t mark = limits_mark(trace);
    struct call middle;
    bool is_found = find_middle(history, trace, &middle);
    struct set_up set_up =
        is_found ? set_up_find(trace, history->process, middle.id) : (struct set_up){0};
    limits_forget(trace, mark);
    trace_close(trace);
    if (is_found) {
        set_up.cut.time = middle.start;
        keep_open_calls(history->assembler, &set_up);
        drop(history, &set_up.cut, &set_up.calls, recording_begin_epoch(recording));
    }
    set_up_free(&set_up);
    return is_found;
}

bool history_has_failure(const struct history *history)
{
    struct trace *trace = writer_read(history->window->recording->writer);
    size_t mark = limits_mark(trace);
    struct failures failures = failures_survey(trace, history->process);
    bool has_failure = failures.unhandled.count > 0;
    failures_free(&failures);
    limits_forget(trace, mark);
    trace_close(trace);
    return has_failure;
}
