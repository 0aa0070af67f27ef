#include "analysis/diff/alignment.h"

#include <cuda.h>

#include "analysis/diff/traits.h"
#include "analysis/model/graphs.h"
#include "analysis/model/limits.h"
#include "base/numbers.h"

enum { PARTNERS_TRIED = 64 };
#define NOWHERE SIZE_MAX

// Hashes of a call's traits, short so that ten million calls fit in memory.
struct signature {
    uint32_t main;
    uint32_t parameters;
};

// The compared calls of a thread, a process or a stream.
struct sequence {
    VECTOR(struct signature) calls;
    struct sequence *partner;
    struct sequence *next_alike;
    size_t target; // the position that locate() looks for
    size_t passed;
};

struct run {
    struct trace *trace;
    enum grouping grouping;
    struct map by_owner;
    VECTOR(struct sequence *) sequences; // in the order of their first calls
    struct map images;
    struct signature *current; // that traits are folded into, or NULL
};

static bool is_compared(const struct run *run, const struct call *call)
{
    if (run->grouping != BY_STREAM || call->code || !call->returned)
        return traits_matter(call);
    return KIND_BIT(call->api->kind) & KINDS_OF_WORK && !graph_captures(run->trace, call);
}

static uint64_t owner_of(const struct run *run, const struct call *call)
{
    if (run->grouping != BY_STREAM)
        return run->grouping == BY_THREAD ? call->thread : call->process;
    struct roles roles;
    trace_roles(run->trace, call, &roles);
    uint64_t stream = api_stream(call->api, roles.value[ROLE_STREAM]);
    return hash_bytes(&stream, sizeof stream,
                      stream == (uintptr_t)CU_STREAM_PER_THREAD ? call->thread : call->process);
}

static struct sequence *sequence_of(struct run *run, const struct call *call)
{
    uint64_t owner = owner_of(run, call);
    struct sequence *sequence = map_get_pointer(&run->by_owner, owner);
    if (!sequence) {
        sequence = allocate(sizeof *sequence);
        map_set_pointer(&run->by_owner, owner, sequence);
        PUSH(&run->sequences, sequence);
    }
    return sequence;
}

static void fold(const struct trait *trait, void *context)
{
    struct run *run = context;
    if (trait->aspect == ASPECT_CODE) {
        map_set(&run->images, trait->name.hash, true);
    } else if (run->current) {
        uint32_t *hash =
            trait->aspect == ASPECT_PARAMETERS ? &run->current->parameters : &run->current->main;
        *hash = (uint32_t)hash_bytes(&trait->name.hash, sizeof trait->name.hash, *hash);
    }
}

struct place {
    struct sequence *sequence; // NULL for a call that is not compared
    size_t position;
};

static struct place append(struct sequence *sequence)
{
    PUSH(&sequence->calls, (struct signature){0});
    return (struct place){sequence, sequence->calls.count - 1};
}

static void sign_calls(struct run *run, struct trace *other)
{
    struct traits traits = {run->trace, other, naming_begin(run->trace, run->grouping), fold,
                            .context = run};
    struct map open = {0}; // a thread to the place of its outermost call
    struct cursor *cursor = trace_select(run->trace, (struct call_filter){0});
    for (struct call call; cursor_next(cursor, &call); trace_trim(run->trace)) {
        struct place *place = map_get_pointer(&open, call.thread);
        if (!place) {
            place = allocate(sizeof *place);
            map_set_pointer(&open, call.thread, place);
        }
        if (!call.parent)
            *place = is_compared(run, &call) ? append(sequence_of(run, &call)) : (struct place){0};
        run->current = place->sequence ? &place->sequence->calls.items[place->position] : NULL;
        if (run->current || call.api->kind == KIND_LOAD)
            traits_visit(&traits, &call);
    }
    cursor_close(cursor);
    map_free(&open, free);
    traits_end(&traits);
}

static uint64_t hash_sequence(const struct sequence *sequence, bool with_parameters)
{
    uint64_t hash = 0;
    EACH (call, &sequence->calls)
        hash = hash_bytes(call, with_parameters ? sizeof *call : sizeof call->main, hash);
    return hash;
}

static void pair(struct sequence *a, struct sequence *b)
{
    a->partner = b;
    b->partner = a;
}

static void pair_equals(struct run runs[2], bool with_parameters)
{
    struct map alike = {0};
    for (size_t i = runs[1].sequences.count; i-- > 0;) {
        struct sequence *sequence = runs[1].sequences.items[i];
        if (sequence->partner)
            continue;
        uint64_t hash = hash_sequence(sequence, with_parameters);
        sequence->next_alike = map_get_pointer(&alike, hash);
        map_set_pointer(&alike, hash, sequence);
    }
    EACH (sequence, &runs[0].sequences) {
        if ((*sequence)->partner)
            continue;
        uint64_t hash = hash_sequence(*sequence, with_parameters);
        struct sequence *found = map_get_pointer(&alike, hash);
        if (found) {
            pair(*sequence, found);
            map_set_pointer(&alike, hash, found->next_alike);
        }
    }
    map_free(&alike, NULL);
}

static size_t common_length(const struct sequence *a, const struct sequence *b)
{
    size_t length = 0;
    while (b && length < a->calls.count && length < b->calls.count &&
           a->calls.items[length].main == b->calls.items[length].main)
        length++;
    return length;
}

static void pair_the_rest(struct run runs[2])
{
    EACH (sequence, &runs[0].sequences) {
        struct sequence *best = NULL;
        size_t best_length = 0;
        int tried = 0;
        for (size_t i = 0;
             !(*sequence)->partner && i < runs[1].sequences.count && tried < PARTNERS_TRIED; i++) {
            struct sequence *candidate = runs[1].sequences.items[i];
            if (candidate->partner)
                continue;
            size_t length = common_length(*sequence, candidate);
            if (!tried++ || length > best_length) {
                best = candidate;
                best_length = length;
            }
        }
        if (tried == PARTNERS_TRIED)
            limit_reached(
                runs[0].trace,
                "a thread or stream with no equal was compared with only %d of the other run's",
                PARTNERS_TRIED);
        if (best)
            pair(*sequence, best);
    }
}

struct located {
    int64_t call;
    int64_t before; // compared calls
    struct sequence *sequence;
};

// The earliest call that is its sequence's target, in any sequence or in the given one.
static struct located locate(struct run *run, const struct sequence *only)
{
    struct located found = {0};
    bool wanted = false;
    EACH (sequence, &run->sequences) {
        (*sequence)->passed = 0;
        wanted |= (*sequence)->target < (*sequence)->calls.count && (!only || *sequence == only);
    }
    struct cursor *cursor = trace_select(run->trace, (struct call_filter){.outermost = true});
    for (struct call call; wanted && !found.call && cursor_next(cursor, &call);
         trace_trim(run->trace)) {
        if (!is_compared(run, &call))
            continue;
        struct sequence *sequence = sequence_of(run, &call);
        if (sequence->passed++ == sequence->target && (!only || sequence == only))
            found = (struct located){call.id, found.before, sequence};
        else
            found.before++;
    }
    cursor_close(cursor);
    return found;
}

// Returns how many compared calls come before the pair, or -1 if no sequence has a target.
static int64_t locate_pair(struct run runs[2], struct call_pair *pair)
{
    struct located found[] = {locate(&runs[0], NULL), locate(&runs[1], NULL)};
    int first = !found[0].call || (found[1].call && found[1].before < found[0].before);
    if (!found[first].call)
        return -1;
    struct sequence *partner = found[first].sequence->partner;
    pair->calls[first] = found[first].call;
    pair->calls[!first] = !partner                            ? 0
                          : found[!first].sequence == partner ? found[!first].call
                                                              : locate(&runs[!first], partner).call;
    return found[first].before;
}

static void compare_calls(struct run runs[2], struct alignment *alignment)
{
    for (int side = 0; side < 2; side++) {
        EACH (sequence, &runs[side].sequences)
            (*sequence)->target = common_length(*sequence, (*sequence)->partner);
    }
    alignment->agreeing = locate_pair(runs, &alignment->first);
    alignment->equal = alignment->agreeing < 0;
    if (!alignment->equal)
        return;
    alignment->agreeing = 0;
    EACH (sequence, &runs[0].sequences)
        alignment->agreeing += (int64_t)(*sequence)->calls.count;
}

static void compare_parameters(struct run runs[2], struct alignment *alignment)
{
    EACH (sequence, &runs[1].sequences)
        (*sequence)->target = NOWHERE;
    EACH (each, &runs[0].sequences) {
        struct sequence *sequence = *each;
        size_t common = sequence->target;
        sequence->target = NOWHERE;
        for (size_t i = common; sequence->partner && i-- > 0;) {
            if (sequence->calls.items[i].parameters == sequence->partner->calls.items[i].parameters)
                continue;
            alignment->other_parameters++;
            sequence->target = sequence->partner->target = i;
        }
    }
    locate_pair(runs, &alignment->first_parameters);
}

static bool code_differs(const struct run runs[2])
{
    struct map_entry entry;
    for (size_t position = 0; map_next(&runs[0].images, &position, &entry);) {
        if (!map_get(&runs[1].images, entry.key))
            return true;
    }
    return runs[0].images.count != runs[1].images.count;
}

static void free_sequence(void *value)
{
    struct sequence *sequence = value;
    free(sequence->calls.items);
    free(sequence);
}

static struct alignment align(struct trace *traces[2], enum grouping grouping)
{
    struct run runs[2];
    for (int side = 0; side < 2; side++) {
        runs[side] = (struct run){.trace = traces[side], .grouping = grouping};
        sign_calls(&runs[side], traces[!side]);
    }
    pair_equals(runs, true);
    pair_equals(runs, false);
    pair_the_rest(runs);
    struct alignment alignment = {.grouping = grouping, .other_code = code_differs(runs)};
    compare_calls(runs, &alignment);
    compare_parameters(runs, &alignment);
    for (int side = 0; side < 2; side++) {
        map_free(&runs[side].by_owner, free_sequence);
        map_free(&runs[side].images, NULL);
        free(runs[side].sequences.items);
    }
    return alignment;
}

static bool has_threads(struct trace *trace)
{
    return trace_totals(trace).threads > (int64_t)trace_processes(trace)->count;
}

static bool is_driven_by_callbacks(struct trace *trace)
{
    struct call call;
    return trace_find(trace, (struct call_filter){.kinds = KIND_BIT(KIND_HOST_CALL)}, &call) &&
           naming_under_python(trace, call.process);
}

struct alignment alignment_find(struct trace *traces[2])
{
    struct alignment threads = align(traces, BY_THREAD);
    if (threads.equal || !(has_threads(traces[0]) || has_threads(traces[1])))
        return threads;
    if (is_driven_by_callbacks(traces[0]) && is_driven_by_callbacks(traces[1]))
        return align(traces, BY_STREAM);
    struct alignment processes = align(traces, BY_PROCESS);
    return processes.equal || processes.agreeing > threads.agreeing ? processes : threads;
}
