#include "analysis/diff/alignment.h"

#include <cuda.h>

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

struct side {
    struct run run;
    enum grouping grouping;
    struct map by_owner;
    VECTOR(struct sequence *) sequences; // in the order of their first calls
    struct map images;
    struct signature *current; // that traits are folded into, or NULL
};

static bool is_compared(const struct side *side, const struct call *call)
{
    if (side->grouping != BY_STREAM || call->code || !call->returned)
        return traits_matter(call);
    return KIND_BIT(call->api->kind) & KINDS_OF_WORK && !graph_captures(side->run.trace, call);
}

static uint64_t owner_of(const struct side *side, const struct call *call)
{
    if (side->grouping != BY_STREAM)
        return side->grouping == BY_THREAD ? call->thread : call->process;
    struct roles roles;
    trace_roles(side->run.trace, call, &roles);
    uint64_t stream = api_stream(call->api, roles.value[ROLE_STREAM]);
    return hash_bytes(&stream, sizeof stream,
                      stream == (uintptr_t)CU_STREAM_PER_THREAD ? call->thread : call->process);
}

static struct sequence *sequence_of(struct side *side, const struct call *call)
{
    uint64_t owner = owner_of(side, call);
    struct sequence *sequence = map_get_pointer(&side->by_owner, owner);
    if (!sequence) {
        sequence = allocate(sizeof *sequence);
        map_set_pointer(&side->by_owner, owner, sequence);
        PUSH(&side->sequences, sequence);
    }
    return sequence;
}

static void fold(const struct trait *trait, void *context)
{
    struct side *side = context;
    if (trait->aspect == ASPECT_CODE) {
        map_set(&side->images, trait->name.hash, true);
    } else if (side->current) {
        uint32_t *hash =
            trait->aspect == ASPECT_PARAMETERS ? &side->current->parameters : &side->current->main;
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

static void sign_calls(struct side *side, struct run other)
{
    struct traits traits = {side->run, other, naming_begin(side->run.trace, side->grouping), fold,
                            .context = side};
    struct map open = {0}; // a thread to the place of its outermost call
    struct cursor *cursor =
        trace_select(side->run.trace, (struct call_filter){.process = side->run.process});
    for (struct call call; cursor_next(cursor, &call); trace_trim(side->run.trace)) {
        struct place *place = map_get_pointer(&open, call.thread);
        if (!place) {
            place = allocate(sizeof *place);
            map_set_pointer(&open, call.thread, place);
        }
        if (!call.parent)
            *place =
                is_compared(side, &call) ? append(sequence_of(side, &call)) : (struct place){0};
        side->current = place->sequence ? &place->sequence->calls.items[place->position] : NULL;
        if (side->current || call.api->kind == KIND_LOAD)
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

static void pair_equals(struct side sides[2], bool with_parameters)
{
    struct map alike = {0};
    for (size_t i = sides[1].sequences.count; i-- > 0;) {
        struct sequence *sequence = sides[1].sequences.items[i];
        if (sequence->partner)
            continue;
        uint64_t hash = hash_sequence(sequence, with_parameters);
        sequence->next_alike = map_get_pointer(&alike, hash);
        map_set_pointer(&alike, hash, sequence);
    }
    EACH (sequence, &sides[0].sequences) {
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

static void pair_the_rest(struct side sides[2])
{
    EACH (sequence, &sides[0].sequences) {
        struct sequence *best = NULL;
        size_t best_length = 0;
        int tried = 0;
        for (size_t i = 0;
             !(*sequence)->partner && i < sides[1].sequences.count && tried < PARTNERS_TRIED; i++) {
            struct sequence *candidate = sides[1].sequences.items[i];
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
                sides[0].run.trace,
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
static struct located locate(struct side *side, const struct sequence *only)
{
    struct located found = {0};
    bool wanted = false;
    EACH (sequence, &side->sequences) {
        (*sequence)->passed = 0;
        wanted |= (*sequence)->target < (*sequence)->calls.count && (!only || *sequence == only);
    }
    struct cursor *cursor = trace_select(
        side->run.trace, (struct call_filter){.process = side->run.process, .outermost = true});
    for (struct call call; wanted && !found.call && cursor_next(cursor, &call);
         trace_trim(side->run.trace)) {
        if (!is_compared(side, &call))
            continue;
        struct sequence *sequence = sequence_of(side, &call);
        if (sequence->passed++ == sequence->target && (!only || sequence == only))
            found = (struct located){call.id, found.before, sequence};
        else
            found.before++;
    }
    cursor_close(cursor);
    return found;
}

// Returns how many compared calls come before the pair, or -1 if no sequence has a target.
static int64_t locate_pair(struct side sides[2], struct call_pair *pair)
{
    struct located found[] = {locate(&sides[0], NULL), locate(&sides[1], NULL)};
    int first = !found[0].call || (found[1].call && found[1].before < found[0].before);
    if (!found[first].call)
        return -1;
    struct sequence *partner = found[first].sequence->partner;
    pair->calls[first] = found[first].call;
    pair->calls[!first] = !partner ? 0
                          : found[!first].sequence == partner
                              ? found[!first].call
                              : locate(&sides[!first], partner).call;
    return found[first].before;
}

static void compare_calls(struct side sides[2], struct alignment *alignment)
{
    for (int i = 0; i < 2; i++) {
        EACH (sequence, &sides[i].sequences)
            (*sequence)->target = common_length(*sequence, (*sequence)->partner);
    }
    alignment->agreeing = locate_pair(sides, &alignment->first);
    alignment->equal = alignment->agreeing < 0;
    if (!alignment->equal)
        return;
    alignment->agreeing = 0;
    EACH (sequence, &sides[0].sequences)
        alignment->agreeing += (int64_t)(*sequence)->calls.count;
}

static void compare_parameters(struct side sides[2], struct alignment *alignment)
{
    EACH (sequence, &sides[1].sequences)
        (*sequence)->target = NOWHERE;
    EACH (each, &sides[0].sequences) {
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
    locate_pair(sides, &alignment->first_parameters);
}

static bool code_differs(const struct side sides[2])
{
    struct map_entry entry;
    for (size_t position = 0; map_next(&sides[0].images, &position, &entry);) {
        if (!map_get(&sides[1].images, entry.key))
            return true;
    }
    return sides[0].images.count != sides[1].images.count;
}

static void free_sequence(void *value)
{
    struct sequence *sequence = value;
    free(sequence->calls.items);
    free(sequence);
}

static struct alignment align(const struct run runs[2], enum grouping grouping)
{
    struct side sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = (struct side){.run = runs[i], .grouping = grouping};
        sign_calls(&sides[i], runs[!i]);
    }
    pair_equals(sides, true);
    pair_equals(sides, false);
    pair_the_rest(sides);
    struct alignment alignment = {.grouping = grouping, .other_code = code_differs(sides)};
    compare_calls(sides, &alignment);
    compare_parameters(sides, &alignment);
    for (int i = 0; i < 2; i++) {
        map_free(&sides[i].by_owner, free_sequence);
        map_free(&sides[i].images, NULL);
        free(sides[i].sequences.items);
    }
    return alignment;
}

static bool has_threads(struct run run)
{
    return trace_thread_count(run.trace) > (int64_t)trace_processes(run.trace)->count;
}

static bool is_driven_by_callbacks(struct run run)
{
    struct call call;
    struct call_filter callbacks = {.process = run.process, .kinds = KIND_BIT(KIND_HOST_CALL)};
    return trace_find(run.trace, callbacks, &call) && naming_under_python(run.trace, call.process);
}

struct alignment alignment_find(const struct run runs[2])
{
    struct alignment threads = align(runs, BY_THREAD);
    if (threads.equal || !(has_threads(runs[0]) || has_threads(runs[1])))
        return threads;
    if (is_driven_by_callbacks(runs[0]) && is_driven_by_callbacks(runs[1]))
        return align(runs, BY_STREAM);
    struct alignment processes = align(runs, BY_PROCESS);
    return processes.equal || processes.agreeing > threads.agreeing ? processes : threads;
}
