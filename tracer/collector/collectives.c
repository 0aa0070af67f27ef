#include "tracer/collector/collectives.h"

#include "tracer/collector/calls.h"

#define NOTE_INTERVAL (500 * MILLISECOND)

struct member {
    struct communicator row;
    struct map counts; // by series
    uint64_t splits, shrinks;
};

struct awaited {
    uint64_t token;
    int64_t call;
};

static struct member *new_member(struct assembler *assembler, uint64_t origin, uint64_t splits)
{
    struct member *member = allocate(sizeof *member);
    member->row =
        (struct communicator){.process = assembler->process.id, .origin = origin, .splits = splits};
    PUSH(&assembler->collectives.all, member);
    return member;
}

static void write_member(struct assembler *assembler, struct member *member, int rank, int size)
{
    if (member->row.id)
        return;
    member->row.rank = rank;
    member->row.size = size;
    member->row.id = writer_add_communicator(assembler->writer, &member->row);
}

// The tracer misses the making of a communicator by the call that loads it, or NCCL. Such ones are
// told apart by the order of their first use.
static uint64_t count_unseen(struct collectives *collectives,
                             const struct record_collective *record)
{
    uint64_t place = hash_word(record->rank, record->size);
    uint64_t count = map_get(&collectives->unseen, place);
    map_set(&collectives->unseen, place, count + 1);
    return count;
}

// The communicator that an operation is counted in.
static struct member *member_of(struct assembler *assembler, const struct record_collective *record)
{
    struct collectives *collectives = &assembler->collectives;
    struct member *member = map_get_pointer(&collectives->members, record->handle);
    if (record->collective.kind == COLLECTIVE_INIT) {
        member = new_member(assembler, record->name, 0);
        map_set_pointer(&collectives->making, record->token, member);
    } else if (!member) {
        member = new_member(assembler, 0, count_unseen(collectives, record));
        map_set_pointer(&collectives->members, record->handle, member);
        map_set(&member->counts, SERIES_OF_SET_UP, 1);
    }
    write_member(assembler, member, record->rank, record->size);
    if (record->collective.kind == COLLECTIVE_SPLIT) {
        const uint64_t steps[] = {member->row.splits, record->name, record->is_shrink,
                                  record->is_shrink ? ++member->shrinks : ++member->splits};
        map_set_pointer(
            &collectives->making, record->token,
            new_member(assembler, member->row.origin, hash_bytes(steps, sizeof steps, 0)));
    }
    return member;
}

static bool is_a_place(int rank, int size)
{
    return rank >= 0 && rank < size;
}

bool collectives_take(struct assembler *assembler, struct ring_thread *thread,
                      const struct record_collective *record)
{
    struct collective collective = record->collective;
    if ((unsigned)collective.kind >= COLLECTIVE_KINDS ||
        (unsigned)collective.state >= COLLECTIVE_STATES || !is_a_time(collective.start) ||
        !is_a_place(record->rank, record->size))
        return false;
    struct member *member = member_of(assembler, record);
    // The ranks that it leaves out do not call it, so it would seem to miss them.
    if (record->is_shrink)
        return true;
    struct call call = calls_add_collective(assembler, thread, record);
    uint64_t series = collective_series(&collective, record->rank);
    collective.call = call.id;
    collective.communicator = member->row.id;
    collective.sequence = (int64_t)map_get(&member->counts, series) + 1;
    collective.stack = call.stack;
    collective.start = call.start;
    map_set(&member->counts, series, collective.sequence);
    if (record->graph)
        writer_add_fact(assembler->writer, call.id, FACT_CAPTURED_INTO, record->graph);
    writer_add_collective(assembler->writer, &collective);
    tokens_note(&assembler->tokens, record->token, call.id);
    if (collective.state == COLLECTIVE_PENDING)
        PUSH(&assembler->collectives.pending, (struct awaited){record->token, call.id});
    return true;
}

static int64_t now(const struct assembler *assembler)
{
    return clock_now() - assembler->recording->start;
}

bool collectives_take_end(struct assembler *assembler, const struct record_collective_end *record)
{
    struct collectives *collectives = &assembler->collectives;
    if (record->state >= COLLECTIVE_STATES ||
        (record->handle && !is_a_place(record->rank, record->size)))
        return false;
    struct member *made = map_get_pointer(&collectives->making, record->token);
    map_remove(&collectives->making, record->token);
    if (made && record->handle) {
        write_member(assembler, made, record->rank, record->size);
        map_set_pointer(&collectives->members, record->handle, made);
    }
    EACH (awaited, &collectives->pending)
        awaited->call = awaited->token == record->token ? 0 : awaited->call;
    writer_end_collective(assembler->writer, tokens_call(&assembler->tokens, record->token),
                          record->state, record->result, now(assembler));
    if (record->result == NCCL_CUDA_ERROR && collectives->failed_call)
        writer_add_fact(assembler->writer, collectives->failed_call, FACT_PASSED_ON, true);
    return true;
}

bool collectives_read_marks(struct assembler *assembler, bool is_last)
{
    struct collectives *collectives = &assembler->collectives;
    size_t kept = 0;
    EACH (awaited, &collectives->pending) {
        if (awaited->call && staged_has_mark(&assembler->staged, awaited->token))
            writer_end_collective(assembler->writer, awaited->call, COLLECTIVE_FINISHED, 0,
                                  now(assembler));
        else if (awaited->call)
            collectives->pending.items[kept++] = *awaited;
    }
    bool has_written = kept < collectives->pending.count;
    collectives->pending.count = kept;
    if (!kept || (!is_last && now(assembler) < collectives->next_note))
        return has_written;
    // A job that hangs makes no call, so nothing else would tell for how long.
    collectives->next_note = now(assembler) + NOTE_INTERVAL;
    writer_end_collective(assembler->writer, collectives->pending.items[0].call, COLLECTIVE_PENDING,
                          0, now(assembler));
    return true;
}

void collectives_free(struct collectives *collectives)
{
    EACH (member, &collectives->all) {
        map_free(&(*member)->counts, NULL);
        free(*member);
    }
    free((void *)collectives->all.items);
    free(collectives->pending.items);
    map_free(&collectives->members, NULL);
    map_free(&collectives->making, NULL);
    map_free(&collectives->unseen, NULL);
}
