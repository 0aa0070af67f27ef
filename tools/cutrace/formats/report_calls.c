// The report's list of calls. Of a long trace it holds the parts that a reader is likely to want.
#include <inttypes.h>

#include "base/numbers.h"
#include "tools/cutrace/formats/folding.h"
#include "tools/cutrace/formats/html.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/report.h"

enum {
    MOST_CALLS = 3000,
    AT_EACH_END = 300,
    BEFORE_FAILURE = 1500,
    AFTER_FAILURE = 200,
    MOST_FAILED = 300,
    LIMIT = 8,
    LONGEST_CALL = 600,
};

static void choose(const struct report *report, id_list *ids, struct call_filter filter, int count)
{
    filter.process = report->process;
    filter.outermost = true;
    struct cursor *cursor = trace_select(report->trace, filter);
    for (struct call call; count-- > 0 && cursor_next(cursor, &call);)
        PUSH(ids, call.id);
    cursor_close(cursor);
}

// Sorted, and some more than once.
static id_list choose_calls(const struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    id_list ids = {0};
    choose(report, &ids, (struct call_filter){0}, MOST_CALLS + 1);
    if (ids.count <= MOST_CALLS)
        return ids;
    ids.count = AT_EACH_END;
    choose(report, &ids, (struct call_filter){.backward = true}, AT_EACH_END);
    choose(report, &ids, (struct call_filter){.failed = true}, MOST_FAILED);
    choose(report, &ids, (struct call_filter){.last = diagnosis->call.id, .backward = true},
           BEFORE_FAILURE);
    choose(report, &ids, (struct call_filter){.first = diagnosis->call.id}, AFTER_FAILURE);
    for (size_t i = 0; i < diagnosis->related_count; i++)
        PUSH(&ids, diagnosis->related[i].call.id);
    EACH (finding, report->findings) {
        PUSH(&ids, finding->call.id);
        for (size_t i = 0; i < finding->related_count; i++)
            PUSH(&ids, finding->related[i].call.id);
    }
    id_list_sort(&ids);
    return ids;
}

// For a fold, `call` is its first.
static void write_row(const struct report *report, const struct call *call, const struct fold *fold)
{
    FILE *stream = report->stream;
    const char *style = call->id == report->diagnosis->call.id            ? " class=failure"
                        : diagnosis_mentions(report->diagnosis, call->id) ? " class=related"
                                                                          : "";
    struct text line = {0};
    fprintf(stream, "<li id=call-%" PRId64 "%s><b>%" PRId64 "</b> <code>", call->id, style,
            call->id);
    if (!fold || fold->are_polls) {
        plain_add_call(&line, report->trace, call, LIMIT);
        html_text(stream, "%.*s%s", LONGEST_CALL, line.data, line.length > LONGEST_CALL ? "…" : "");
    }
    const char *result =
        call->returned ? api_result_name(call->api->domain, call->code) : "never returned";
    if (call->code && failure_is_expected(call))
        html_text(stream, " = %s", result);
    else if (call->code || !call->returned)
        html_element(stream, "em", " = %s", result);
    if (fold) {
        text_clear(&line);
        fold_add_count(&line, fold, false);
        html_text(stream, " %s", line.data);
    }
    fputs("</code> <span>", stream);
    html_location(stream, report->trace, call);
    fputs("</span></li>\n", stream);
    text_free(&line);
}

static void write_call(const struct call *call, void *report)
{
    write_row(report, call, NULL);
}

static void write_fold(const struct fold *fold, void *report)
{
    write_row(report, &fold->first, fold);
}

static bool is_linked_to(const struct report *report, int64_t id)
{
    bool found = diagnosis_mentions(report->diagnosis, id);
    EACH (finding, report->findings)
        found = found || diagnosis_mentions(finding, id);
    return found;
}

static size_t write_list(const struct report *report, const id_list *ids)
{
    struct folding folding = {.trace = report->trace,
                              .on_call = write_call,
                              .on_fold = write_fold,
                              .context = (void *)report};
    struct call call;
    struct call next;
    size_t shown = 0;
    for (size_t i = 0; i < ids->count; i++) {
        if ((i && ids->items[i] == ids->items[i - 1]) ||
            !trace_call(report->trace, ids->items[i], &call))
            continue;
        struct call_filter between = {
            .process = report->process, .first = i ? ids->items[i - 1] + 1 : 0, .outermost = true};
        bool follows_gap = trace_find(report->trace, between, &next) && next.id < call.id;
        // A call that the page links to starts a row, so that the link has a target.
        if (follows_gap || is_linked_to(report, call.id))
            folding_flush(&folding);
        if (follows_gap)
            fprintf(report->stream,
                    "<li class=gap>ids %" PRId64 " to %" PRId64 " are left out</li>", next.id,
                    call.id - 1);
        folding_add(&folding, &call);
        shown++;
        trace_trim(report->trace);
    }
    folding_end(&folding);
    return shown;
}

void report_write_calls(const struct report *report)
{
    FILE *stream = report->stream;
    uint64_t total = 0;
    EACH (process, trace_processes(report->trace))
        total += !report->process || process->id == report->process ? (uint64_t)process->calls : 0;
    id_list ids = choose_calls(report);
    fputs("<section id=calls><h2>Calls</h2><p><input id=search type=search aria-label='Search the "
          "calls' placeholder='Search by name, argument, error or line'> <output id=found></output>"
          "</p><ol id=list>\n",
          stream);
    size_t shown = write_list(report, &ids);
    fputs("</ol><p id=omitted class=quiet>", stream);
    if (shown < total)
        html_text(stream,
                  "Of %" PRIu64 " calls, %" PRIu64 " are left out, also from the search. These %zu "
                  "are the first, the last, failed ones, and those around the failure. ",
                  total, total - shown, shown);
    fputs("Nested driver calls are left out, runs of queries and polls are folded, and long "
          "arguments are cut; <code>cutrace dump -v</code> shows everything.</p></section>\n",
          stream);
    free(ids.items);
}
