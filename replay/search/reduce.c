#include "replay/search/reduce.h"

#include <cuda.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "analysis/model/order.h"
#include "base/numbers.h"
#include "replay/search/checks/checkup.h"
#include "replay/search/reducer.h"
#include "schema/trace/writer.h"

enum { MOST_HOLDING_BACK = 4 };

bool reducer_must_stop(struct reducer *reducer)
{
    struct reduction *reduction = reducer->reduction;
    reduction->cut_short |=
        *reduction->interrupted || (reduction->deadline && clock_now() > reduction->deadline);
    return reduction->cut_short;
}

static bool finds_same_pointers(const struct reducer *reducer)
{
    const stored_list *expected = &reducer->stored;
    if (reducer->has_snapshot)
        return true;
    stored_list found = search_stored_pointers(reducer->search, &(bool){false});
    bool same = expected->count == found.count &&
                (!found.count ||
                 memcmp(expected->items, found.items, found.count * sizeof *found.items) == 0);
    free(found.items);
    return same;
}

static bool fails_alike(struct reducer *reducer, const id_list *calls)
{
    struct search *search = reducer->search;
    const struct bisection *bisection = reducer->bisection;
    int64_t guilty = bisection->diagnosis.call.id;
    struct job job = {.selection = calls};
    // A finding is looked for in the trace that they make.
    if (bisection->diagnosis.check)
        return true;
    if (!api_result_is_sticky(search->code))
        return search_test(search, job) == guilty && !search->outcome.progress.results.count;
    // Waiting before the launch shows that no earlier one has started to fault. A race must then
    // vanish.
    struct job waiting = {.selection = calls,
                          WITH_BARRIER(bisection->rival ? bisection->rival : guilty)};
    if (bisection->rival)
        return search_test(search, job) >= guilty && !search_try(search, waiting) &&
               search->outcome.progress.ending == ENDING_FINISHED && !search->obstacle.code;
    return search_test(search, waiting) >= guilty && finds_same_pointers(reducer) &&
           (search->outcome.fault.code == CUDA_ERROR_MISALIGNED_ADDRESS) == reducer->is_misaligned;
}

static bool has_same_finding(const struct diagnosis *expected, const struct checkup *checkup)
{
    EACH (found, &checkup->findings) {
        if (found->call.id == expected->call.id && strcmp(found->kind, expected->kind) == 0 &&
            found->buffer == expected->buffer && found->access_address == expected->access_address)
            return true;
    }
    return false;
}

static bool checks_alike(const struct reducer *reducer)
{
    struct search *search = reducer->search;
    const struct diagnosis *expected = &reducer->bisection->diagnosis;
    struct checkup checkup = {.trace = trace_open(reducer->draft),
                              .process = search->process,
                              .time_limit = search->time_limit};
    for (enum check check = 0; check < CHECKS; check++)
        checkup.checks |= expected->check == check_names[check] ? CHECK_BIT(check) : 0;
    checkup_run(&checkup);
    search->trials += checkup.replays;
    bool alike = has_same_finding(expected, &checkup);
    checkup_free(&checkup);
    trace_close(checkup.trace);
    return alike;
}

static bool explains_alike(const struct reducer *reducer)
{
    const struct diagnosis *expected = &reducer->bisection->diagnosis;
    if (expected->check)
        return checks_alike(reducer);
    if (api_result_is_sticky(reducer->search->code))
        return true;
    struct trace *draft = trace_open(reducer->draft);
    struct call call;
    struct diagnosis found = trace_call(draft, expected->call.id, &call)
                                 ? diagnose_call(draft, &call)
                                 : (struct diagnosis){0};
    bool alike = found.kind && strcmp(found.kind, expected->kind) == 0;
    for (size_t i = 0; i < expected->related_count; i++)
        alike = alike && (expected->related[i].call.id > expected->call.id ||
                          diagnosis_mentions(&found, expected->related[i].call.id) ||
                          diagnosis_mentions(&found, expected->related[i].origin));
    diagnosis_free(&found);
    trace_close(draft);
    return alike;
}

static bool keep(struct reducer *reducer, const id_list *calls, bool checked)
{
    struct reduction *reduction = reducer->reduction;
    char *error = trace_write_subset(reducer->search->trace, calls, reducer->draft);
    if (error)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", reduction->output,
            error);
    if (checked && !explains_alike(reducer)) {
        unlink(reducer->draft);
        return false;
    }
    if ((!reducer->has_output && !trace_keep_old(reduction->output)) ||
        rename(reducer->draft, reducer->target) != 0)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", reduction->output,
            strerror(errno));
    reducer->has_output = true;
    reduction->calls = slice_count_outermost(reducer->search->trace, calls);
    reduction->report(reduction->calls, reducer->search->trials);
    return true;
}

bool reducer_attempt(struct reducer *reducer, const id_list *units, size_t skip, size_t skipped)
{
    id_list chosen = {0};
    EACH (id, &reducer->pinned) {
        if (trace_call(reducer->search->trace, *id, &(struct call){0}))
            PUSH(&chosen, *id);
    }
    for (size_t i = 0; i < units->count; i++) {
        if (i < skip || i >= skip + skipped)
            PUSH(&chosen, units->items[i]);
    }
    id_list calls = slice_close(reducer->slicer, &chosen);
    bool kept =
        !reducer_must_stop(reducer) && fails_alike(reducer, &calls) && keep(reducer, &calls, true);
    free(chosen.items);
    free(calls.items);
    return kept;
}

// Delta debugging: drops ever smaller runs of units. Early ones go first, as the cause tends to be
// late.
void reducer_minimize(struct reducer *reducer, id_list *units)
{
    for (size_t run = (units->count + 1) / 2; run > 0 && !reducer_must_stop(reducer);
         run = run == 1 ? 0 : (run + 1) / 2) {
        for (size_t start = 0; start < units->count && !reducer_must_stop(reducer);) {
            size_t length = smaller(run, units->count - start);
            if (length == units->count || !reducer_attempt(reducer, units, start, length)) {
                start += length;
                continue;
            }
            units->count -= length;
            memmove(units->items + start, units->items + start + length,
                    (units->count - start) * sizeof *units->items);
        }
    }
}

static id_list find_units(struct reducer *reducer, bool everything)
{
    id_list needed = slice_close(reducer->slicer, &reducer->pinned);
    id_list units = slice_influences(reducer->slicer, &needed, everything);
    size_t kept = 0;
    EACH (unit, &units) {
        if (*unit < reducer->bisection->failing && !id_list_has(&needed, *unit))
            units.items[kept++] = *unit;
    }
    units.count = kept;
    free(needed.items);
    return units;
}

// With the slice that leads to the pinned calls, or with everything.
static bool search_units(struct reducer *reducer, bool everything)
{
    id_list units = find_units(reducer, everything);
    bool found =
        units.count && reducer_attempt_from(reducer, reducer_first_pinned_work(reducer), &units);
    bool has_news = units.count || trace_cut(reducer->search->trace, reducer->search->process);
    if (!found && has_news && reducer_attempt(reducer, &units, 0, 0)) {
        found = true;
        reducer_minimize(reducer, &units);
    }
    free(units.items);
    return found;
}

// What bisect has proved to fail, for when nothing smaller has been.
static void keep_prefix(struct reducer *reducer)
{
    const struct call *failure = &reducer->bisection->diagnosis.call;
    id_list calls = slice_close(reducer->slicer, &reducer->pinned);
    size_t pinned = calls.count;
    struct cursor *cursor = trace_select(
        reducer->search->trace,
        (struct call_filter){.process = failure->process, .last = reducer->bisection->failing});
    for (struct call call; cursor_next(cursor, &call);) {
        if (!bsearch(&call.id, calls.items, pinned, sizeof call.id, compare_ids))
            PUSH(&calls, call.id);
    }
    cursor_close(cursor);
    EACH (piece, trace_pieces(reducer->search->trace, failure->process)) {
        int64_t key = piece_key(piece);
        if (!bsearch(&key, calls.items, pinned, sizeof key, compare_ids))
            PUSH(&calls, key);
    }
    id_list_sort(&calls);
    keep(reducer, &calls, false);
    free(calls.items);
}

// A later call can overtake a launch because earlier work keeps that pending. Without such work the
// fault would come by luck alone, and a lucky trial would drop it.
static void pin_earlier_work(struct reducer *reducer, const struct call *launch)
{
    struct trace *trace = reducer->search->trace;
    struct call inner = accesses_driver_call(trace, launch);
    struct order *order = order_at_call(trace, &inner);
    struct call call;
    for (int i = 0; i < MOST_HOLDING_BACK && order_next_pending(order, &call); i++)
        PUSH(&reducer->pinned, call.id);
    order_end(order);
}

static int64_t pin_calls(struct reducer *reducer)
{
    const struct diagnosis *diagnosis = &reducer->bisection->diagnosis;
    struct call last = diagnosis->call;
    PUSH(&reducer->pinned, last.id);
    if (reducer->bisection->failing != last.id)
        PUSH(&reducer->pinned, reducer->bisection->failing);
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        if (!diagnosis->related[i].is_after &&
            diagnosis->related[i].origin < reducer->bisection->failing)
            PUSH(&reducer->pinned, diagnosis->related[i].origin);
    }
    if (reducer->bisection->rival > last.id)
        pin_earlier_work(reducer, &last);
    if (diagnosis->check)
        trace_call(reducer->search->trace, reducer->bisection->failing, &last);
    // The call that reported a fault stays, so that the reduced trace has the failure in it.
    if (api_result_is_sticky(reducer->search->code) &&
        failures_find_fault(reducer->search->trace, last.process, &last))
        PUSH(&reducer->pinned, last.id);
    return (int64_t)larger(last.id + last.span, diagnosis->call.id + diagnosis->call.span);
}

void reduce_run(struct search *search, const struct bisection *bisection,
                struct reduction *reduction)
{
    struct reducer reducer = {.search = search,
                              .bisection = bisection,
                              .reduction = reduction,
                              .target = trace_target(reduction->output)};
    reducer.draft = format_string("%s.%d.draft", reducer.target, getpid());
    reducer.last = pin_calls(&reducer);
    reducer.slicer = slicer_create(search->trace, search->process, reducer.last, SLICE_CALLS);
    int64_t guilty = bisection->diagnosis.call.id;
    if (api_result_is_sticky(search->code) && !bisection->rival) {
        search_test(search, (struct job){.until = guilty, WITH_BARRIER(guilty)});
        reducer.stored = search_stored_pointers(search, &(bool){false});
        reducer.is_misaligned = search->outcome.fault.code == CUDA_ERROR_MISALIGNED_ADDRESS;
    }

    // The pinned calls alone, then with their inputs, then with other calls.
    size_t mark = limits_mark(search->trace);
    const id_list none = {0};
    int64_t first = reducer_first_pinned_work(&reducer);
    bool found =
        reducer_attempt(&reducer, &none, 0, 0) || reducer_attempt_from(&reducer, first, &none) ||
        (first != guilty && !bisection->rival && reducer_attempt_from(&reducer, guilty, &none));
    if (!found && trace_cut(search->trace, search->process)) {
        slicer_free(reducer.slicer);
        reducer.slicer =
            slicer_create(search->trace, search->process, reducer.last, SLICE_WITH_PIECES);
    }
    for (int everything = 0; everything <= 1 && !found && !reducer_must_stop(&reducer);
         everything++)
        found = search_units(&reducer, everything);
    // A replay has proved a result, whatever the slices overlooked.
    if (found)
        limits_forget(search->trace, mark);
    else
        keep_prefix(&reducer);
    slicer_free(reducer.slicer);
    free(reducer.pinned.items);
    free(reducer.stored.items);
    free(reducer.draft);
    free(reducer.target);
}
