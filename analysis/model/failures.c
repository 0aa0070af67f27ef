#include "analysis/model/failures.h"

#include <cuda.h>

#include "analysis/model/limits.h"
#include "base/map.h"

// A loop fails the same way many times before it recovers, so each search's end is remembered.
struct search {
    int64_t first;   // it holds for the calls from this one up to `end`
    struct call end; // its id is 0 if no call ended it
};

struct searches {
    struct map known;     // by a hash of what was sought
    struct map last_work; // a process to the id of its last successful work, plus one
};

typedef bool search_end(struct trace *trace, const struct call *failed, const struct call *later);

static void free_searches(void *cache)
{
    struct searches *searches = cache;
    map_free(&searches->known, free);
    map_free(&searches->last_work, NULL);
}

static struct searches *searches_of(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct searches), free_searches};
    return trace_cache(trace, &kind);
}

// The thread's first outermost call after `failed` that ends the search. `subject` is a hash of
// all that `ends` looks at in `failed`, but for its API.
static struct call search_on(struct trace *trace, const struct call *failed, uint64_t subject,
                             bool among_failures, search_end *ends)
{
    const uint64_t parts[] = {failed->thread, (uintptr_t)failed->api, subject};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    struct search *search = map_get_pointer(&searches_of(trace)->known, key);
    if (search && search->first <= failed->id && (!search->end.id || failed->id < search->end.id))
        return search->end;
    search = search ? search : allocate(sizeof *search);
    map_set_pointer(&searches_of(trace)->known, key, search);
    *search = (struct search){.first = failed->id};
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = failed->process,
                                                                     .thread = failed->thread,
                                                                     .first = failed->id + 1,
                                                                     .outermost = true,
                                                                     .failed = among_failures});
    for (struct call later; !search->end.id && cursor_next(cursor, &later);) {
        if (ends(trace, failed, &later))
            search->end = later;
    }
    cursor_close(cursor);
    return search->end;
}

static bool repeats_earlier_failure(struct trace *trace, const struct call *call)
{
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = call->process,
                                                                     .last = call->id,
                                                                     .outermost = true,
                                                                     .failed = true,
                                                                     .backward = true});
    bool found = false;
    for (struct call earlier; !found && cursor_next(cursor, &earlier);)
        found = earlier.id != call->id && earlier.code == call->code;
    cursor_close(cursor);
    return found;
}

static bool is_work(const struct api *api)
{
    return KIND_BIT(api->kind) & KINDS_OF_WORK;
}

static bool works_after(struct trace *trace, const struct call *call)
{
    struct map *last_work = &searches_of(trace)->last_work;
    if (!map_get(last_work, call->process)) {
        struct cursor *cursor = trace_select(
            trace,
            (struct call_filter){.process = call->process, .outermost = true, .backward = true});
        int64_t id = 0;
        for (struct call last; !id && cursor_next(cursor, &last);) {
            if ((is_work(last.api) || last.api->kind == KIND_ALLOCATE) && last.returned &&
                !last.code)
                id = last.id;
        }
        cursor_close(cursor);
        map_set(last_work, call->process, id + 1);
    }
    return (int64_t)map_get(last_work, call->process) - 1 > call->id;
}

// The runtime keeps one last error for each thread, so another failure takes this one's place.
static bool clears_or_replaces(struct trace *trace, const struct call *failed,
                               const struct call *later)
{
    (void)trace;
    bool leaves_it = later->api->domain == DOMAIN_DRIVER || later->code == CUDA_ERROR_NOT_READY ||
                     later->api->flags & API_ECHO || later->api == failed->api;
    return later->api->effect == EFFECT_CLEAR_ERROR || !leaves_it;
}

static bool find_clearing(struct trace *trace, const struct call *call, struct call *clearing)
{
    *clearing = search_on(trace, call, 0, true, clears_or_replaces);
    return clearing->id && clearing->api->effect == EFFECT_CLEAR_ERROR;
}

// A hash of what a call works on: its kernel, and the two sides of a copy.
static uint64_t subject_of(struct trace *trace, const struct call *call)
{
    static const enum role sides[] = {ROLE_DST, ROLE_DST_HOST, ROLE_DST_DEVICE, ROLE_DST_ARRAY,
                                      ROLE_SRC, ROLE_SRC_HOST, ROLE_SRC_DEVICE, ROLE_SRC_ARRAY};
    struct roles roles;
    uint64_t hash = call->kernel;
    trace_roles(trace, call, &roles);
    for (size_t i = 0; i < LENGTH(sides); i++)
        hash = hash_bytes(&roles.value[sides[i]], sizeof(uint64_t), hash);
    return hash;
}

static bool is_retry(struct trace *trace, const struct call *failed, const struct call *later)
{
    bool same_job = api_is(later->api, failed->api->name) ||
                    (failed->api->kind == KIND_LOAD && later->api->kind == KIND_LOAD);
    return same_job && subject_of(trace, failed) == subject_of(trace, later);
}

static bool retries_or_moves_on(struct trace *trace, const struct call *failed,
                                const struct call *later)
{
    return later->returned && !later->code &&
           (is_work(later->api) || is_retry(trace, failed, later));
}

static bool find_retry(struct trace *trace, const struct call *call, struct call *retry)
{
    // A release of something else is no retry.
    if (call->api->kind == KIND_FREE || call->api->kind == KIND_DESTROY)
        return false;
    // A retry of work is work itself, so there the search ends at one call whatever the subject.
    uint64_t subject = is_work(call->api) ? 0 : subject_of(trace, call);
    *retry = search_on(trace, call, subject, false, retries_or_moves_on);
    return retry->id && is_retry(trace, call, retry);
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {[VERDICT_ROUTINE] = "routine",
                                        [VERDICT_HANDLED] = "handled",
                                        [VERDICT_UNHANDLED] = "unhandled"};
    return names[verdict];
}

bool failure_is_expected(const struct call *call)
{
    return call->code == CUDA_ERROR_NOT_READY || call->code == CUDA_ERROR_DEINITIALIZED ||
           (call->api->flags & (API_PROBE | API_OF_NCCL) && !api_result_is_sticky(call->code));
}

static bool ended_well(struct trace *trace)
{
    return *trace_text(trace, "exit status") && !trace_number(trace, "exit status");
}

// Forked workers often run into CUDA on the side, as in a destructor, and carry on.
static bool follows_fork(struct trace *trace, const struct call *call)
{
    return trace_processes(trace)->count > 1 &&
           trace_fact(trace, call->id, FACT_FORKED_FROM, &(uint64_t){0});
}

enum verdict failure_judge(struct trace *trace, const struct call *call)
{
    if (call->api->flags & API_OF_NCCL && !api_result_is_sticky(call->code) &&
        trace_fact(trace, call->id, FACT_PASSED_ON, &(uint64_t){0}))
        return VERDICT_UNHANDLED;
    if (failure_is_expected(call))
        return VERDICT_ROUTINE;
    if (api_result_is_sticky(call->code) || call->api->flags & API_ECHO)
        return repeats_earlier_failure(trace, call) ? VERDICT_ROUTINE : VERDICT_UNHANDLED;
    if (follows_fork(trace, call))
        return ended_well(trace) ? VERDICT_HANDLED : VERDICT_UNHANDLED;
    struct call recovery;
    bool recovered = call->api->domain == DOMAIN_RUNTIME ? find_clearing(trace, call, &recovery)
                                                         : find_retry(trace, call, &recovery);
    return recovered && works_after(trace, &recovery) ? VERDICT_HANDLED : VERDICT_UNHANDLED;
}

bool failure_is_cut_off(struct trace *trace, const struct call *call)
{
    uint64_t end;
    if (trace_fact(trace, call->parent ? call->parent : call->id, FACT_PROCESS_END, &end))
        return end == PROCESS_UNSEEN;
    return !trace_number(trace, "complete") && !trace_is_live(trace);
}

// Only the status of the program's own process is known, and a script may drop that of another.
static bool stopped_unnoticed(struct trace *trace, const struct call *call)
{
    uint64_t end;
    bool is_program = false;
    EACH (process, trace_processes(trace))
        is_program |= process->id == call->process && process->pid == trace_number(trace, "pid");
    return !is_program && trace_fact(trace, call->id, FACT_PROCESS_END, &end) &&
           end == PROCESS_STOPPED;
}

static bool never_returned(struct trace *trace, const struct call *call)
{
    return !failure_is_cut_off(trace, call) &&
           (!ended_well(trace) || stopped_unnoticed(trace, call));
}

struct failures failures_survey(struct trace *trace, int64_t process)
{
    struct failures failures = {.process = process};
    struct call in_flight = {0};
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .outermost = true, .failed = true});
    for (struct call call; cursor_next(cursor, &call);) {
        if (failures.unhandled.count == MOST_LISTED_FAILURES) {
            limit_reached(trace, "only the first %d unhandled failures were looked at",
                          MOST_LISTED_FAILURES);
            break;
        }
        if (!call.returned) {
            if ((!in_flight.id || call.start > in_flight.start) && never_returned(trace, &call))
                in_flight = call;
            continue;
        }
        enum verdict verdict = failure_judge(trace, &call);
        if (verdict == VERDICT_UNHANDLED)
            PUSH(&failures.unhandled, call);
        if (verdict == VERDICT_HANDLED && failures.handled_count++ < MOST_LISTED_FAILURES)
            PUSH(&failures.handled, call);
        trace_trim(trace);
    }
    cursor_close(cursor);
    if (in_flight.id)
        PUSH(&failures.unhandled, in_flight);
    return failures;
}

void failures_free(struct failures *failures)
{
    free(failures->unhandled.items);
    free(failures->handled.items);
}

struct call failure_origin(struct trace *trace, const struct call *call)
{
    struct call origin = *call;
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested) {
        bool probe = inner->api->flags & API_PROBE && inner->code != call->code;
        if (!inner->returned || (inner->code && !probe))
            origin = *inner;
    }
    free(nested.items);
    return origin;
}

// Peers of a process that fails are often killed in the middle of a call, which says least.
static int weight_of(struct trace *trace, const struct call *call)
{
    return !call->id ? 0 : !call->returned ? 1 : follows_fork(trace, call) ? 2 : 3;
}

int64_t failures_pick_process(struct trace *trace)
{
    const process_list *processes = trace_processes(trace);
    const struct process *busiest = NULL;
    struct call first = {0};
    EACH (process, processes) {
        busiest = !busiest || process->calls > busiest->calls ? process : busiest;
        if (processes->count == 1)
            break;
        struct failures failures = failures_survey(trace, process->id);
        const struct call *call = failures.unhandled.items;
        int lead = call ? weight_of(trace, call) - weight_of(trace, &first) : -1;
        if (lead > 0 || (!lead && call->start + call->duration < first.start + first.duration))
            first = *call;
        failures_free(&failures);
    }
    return first.id ? first.process : busiest ? busiest->id : 0;
}

bool failures_find_fault(struct trace *trace, int64_t process, struct call *call)
{
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .outermost = true, .failed = true});
    bool found = false;
    while (!found && cursor_next(cursor, call))
        found = api_result_is_sticky(call->code);
    cursor_close(cursor);
    return found;
}
