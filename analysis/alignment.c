#include "analysis/alignment.h"

#include "analysis/traits.h"
#include "base/numbers.h"

enum { PARTNERS_TRIED = 64 };
#define NOWHERE SIZE_MAX

// Hashes of a call's traits, short so that ten million calls fit in memory.
struct signature {
    uint32_t main;
    uint32_t parameters;
};

// The compared calls of a thread, or of a process.
struct strand {
    VECTOR(struct signature) calls;
    struct strand *partner;
    struct strand *next_alike;
    size_t target; // the position that locate() looks for
    size_t passed;
};

struct run {
    struct trace *trace;
    bool by_thread;
    struct map by_owner;
    VECTOR(struct strand *) strands; // in the order of their first calls
    struct map images;
    struct signature *current; // that traits are folded into, or NULL
};

static struct strand *strand_of(struct run *run, const struct call *call)
{
    int64_t owner = run->by_thread ? call->thread : call->process;
    struct strand *strand = map_get_pointer(&run->by_owner, owner);
    if (!strand) {
        strand = allocate(sizeof *strand);
        map_set_pointer(&run->by_owner, owner, strand);
        PUSH(&run->strands, strand);
    }
    return strand;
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

static void sign_calls(struct run *run, struct trace *other)
{
    struct traits traits = {run->trace, other, naming_begin(run->trace, run->by_thread), fold,
                            .context = run};
    struct map open = {0}; // a thread to the position of its outermost call, plus one
    struct cursor *cursor = trace_select(run->trace, (struct call_filter){0});
    for (struct call call; cursor_next(cursor, &call); trace_trim(run->trace)) {
        if (!call.parent && traits_matter(&call)) {
            struct strand *strand = strand_of(run, &call);
            PUSH(&strand->calls, (struct signature){0});
            map_set(&open, call.thread, strand->calls.count);
        } else if (!call.parent) {
            map_remove(&open, call.thread);
        }
        size_t position = map_get(&open, call.thread);
        struct strand *strand = position ? strand_of(run, &call) : NULL;
        run->current =
            strand && position <= strand->calls.count ? &strand->calls.items[position - 1] : NULL;
        if (run->current || call.api->kind == KIND_LOAD)
            traits_visit(&traits, &call);
    }
    cursor_close(cursor);
    map_free(&open, NULL);
    traits_end(&traits);
}

static uint64_t hash_strand(const struct strand *strand, bool with_parameters)
{
    uint64_t hash = 0;
    EACH (call, &strand->calls)
        hash = hash_bytes(call, with_parameters ? sizeof *call : sizeof call->main, hash);
    return hash;
}

static void pair(struct strand *a, struct strand *b)
{
    a->partner = b;
    b->partner = a;
}

static void pair_equals(struct run runs[2], bool with_parameters)
{
    struct map alike = {0};
    for (size_t i = runs[1].strands.count; i-- > 0;) {
        struct strand *strand = runs[1].strands.items[i];
        if (strand->partner)
            continue;
        uint64_t hash = hash_strand(strand, with_parameters);
        strand->next_alike = map_get_pointer(&alike, hash);
        map_set_pointer(&alike, hash, strand);
    }
    EACH (strand, &runs[0].strands) {
        if ((*strand)->partner)
            continue;
        uint64_t hash = hash_strand(*strand, with_parameters);
        struct strand *found = map_get_pointer(&alike, hash);
        if (found) {
            pair(*strand, found);
            map_set_pointer(&alike, hash, found->next_alike);
        }
    }
    map_free(&alike, NULL);
}

static size_t common_length(const struct strand *a, const struct strand *b)
{
    size_t length = 0;
    while (b && length < a->calls.count && length < b->calls.count &&
           a->calls.items[length].main == b->calls.items[length].main)
        length++;
    return length;
}

static void pair_the_rest(struct run runs[2])
{
    EACH (strand, &runs[0].strands) {
        struct strand *best = NULL;
        size_t best_length = 0;
        int tried = 0;
        for (size_t i = 0;
             !(*strand)->partner && i < runs[1].strands.count && tried < PARTNERS_TRIED; i++) {
            struct strand *candidate = runs[1].strands.items[i];
            if (candidate->partner)
                continue;
            size_t length = common_length(*strand, candidate);
            if (!tried++ || length > best_length) {
                best = candidate;
                best_length = length;
            }
        }
        if (best)
            pair(*strand, best);
    }
}

struct located {
    int64_t call;
    int64_t before; // compared calls
    struct strand *strand;
};

// The earliest call that is its strand's target, in any strand or in the given one.
static struct located locate(struct run *run, const struct strand *only)
{
    struct located found = {0};
    bool wanted = false;
    EACH (strand, &run->strands) {
        (*strand)->passed = 0;
        wanted |= (*strand)->target < (*strand)->calls.count && (!only || *strand == only);
    }
    struct cursor *cursor = trace_select(run->trace, (struct call_filter){.outermost = true});
    for (struct call call; wanted && !found.call && cursor_next(cursor, &call);) {
        if (!traits_matter(&call))
            continue;
        struct strand *strand = strand_of(run, &call);
        if (strand->passed++ == strand->target && (!only || strand == only))
            found = (struct located){call.id, found.before, strand};
        else
            found.before++;
    }
    cursor_close(cursor);
    return found;
}

// Returns how many compared calls come before the pair, or -1 if no strand has a target.
static int64_t locate_pair(struct run runs[2], struct parting *parting)
{
    struct located found[] = {locate(&runs[0], NULL), locate(&runs[1], NULL)};
    int first = !found[0].call || (found[1].call && found[1].before < found[0].before);
    if (!found[first].call)
        return -1;
    struct strand *partner = found[first].strand->partner;
    parting->calls[first] = found[first].call;
    parting->calls[!first] = !partner ? 0
                             : found[!first].strand == partner
                                 ? found[!first].call
                                 : locate(&runs[!first], partner).call;
    return found[first].before;
}

static void compare_calls(struct run runs[2], struct alignment *alignment)
{
    for (int side = 0; side < 2; side++) {
        EACH (strand, &runs[side].strands)
            (*strand)->target = common_length(*strand, (*strand)->partner);
    }
    alignment->agreeing = locate_pair(runs, &alignment->first);
    alignment->equal = alignment->agreeing < 0;
    if (!alignment->equal)
        return;
    alignment->agreeing = 0;
    EACH (strand, &runs[0].strands)
        alignment->agreeing += (int64_t)(*strand)->calls.count;
}

static void compare_parameters(struct run runs[2], struct alignment *alignment)
{
    EACH (strand, &runs[1].strands)
        (*strand)->target = NOWHERE;
    EACH (each, &runs[0].strands) {
        struct strand *strand = *each;
        size_t common = strand->target;
        strand->target = NOWHERE;
        for (size_t i = common; strand->partner && i-- > 0;) {
            if (strand->calls.items[i].parameters == strand->partner->calls.items[i].parameters)
                continue;
            alignment->other_parameters++;
            strand->target = strand->partner->target = i;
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

static void free_strand(void *value)
{
    struct strand *strand = value;
    free(strand->calls.items);
    free(strand);
}

static struct alignment align(struct trace *traces[2], bool by_thread)
{
    struct run runs[2];
    for (int side = 0; side < 2; side++) {
        runs[side] = (struct run){.trace = traces[side], .by_thread = by_thread};
        sign_calls(&runs[side], traces[!side]);
    }
    pair_equals(runs, true);
    pair_equals(runs, false);
    pair_the_rest(runs);
    struct alignment alignment = {.by_thread = by_thread, .other_code = code_differs(runs)};
    compare_calls(runs, &alignment);
    compare_parameters(runs, &alignment);
    for (int side = 0; side < 2; side++) {
        map_free(&runs[side].by_owner, free_strand);
        map_free(&runs[side].images, NULL);
        free(runs[side].strands.items);
    }
    return alignment;
}

static bool has_threads(struct trace *trace)
{
    return trace_totals(trace).threads > (int64_t)trace_processes(trace)->count;
}

struct alignment alignment_find(struct trace *traces[2])
{
    struct alignment threads = align(traces, true);
    if (threads.equal || !(has_threads(traces[0]) || has_threads(traces[1])))
        return threads;
    struct alignment processes = align(traces, false);
    return processes.equal || processes.agreeing > threads.agreeing ? processes : threads;
}
