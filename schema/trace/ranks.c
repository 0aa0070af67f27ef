// Communicators and their collectives.
#include "schema/trace/private.h"

#define SELECT_COLLECTIVES                                                                         \
    "SELECT call, communicator, sequence, kind, state, type, reduction, peer, result, count, "     \
    "source, target, stream, stack, start, end FROM collective_log "

enum { MOST_RANKS = 1 << 20 };

static bool is_a_rank(struct job_rank place)
{
    return place.rank >= 0 && place.rank < place.size && place.size <= MOST_RANKS;
}

void trace_load_communicators(struct trace *trace)
{
    trace->has_ranks = trace_has_table(trace, "communicators");
    if (!trace->has_ranks)
        return;
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT id, process, origin, splits, rank, size FROM communicators ORDER BY id", NULL, 0);
    while (database_next(&trace->database, query)) {
        struct communicator each = {.id = sqlite3_column_int64(query, 0),
                                    .process = sqlite3_column_int64(query, 1),
                                    .origin = sqlite3_column_int64(query, 2),
                                    .splits = sqlite3_column_int64(query, 3),
                                    .rank = sqlite3_column_int(query, 4),
                                    .size = sqlite3_column_int(query, 5)};
        if (each.id != (int64_t)trace->communicators.count + 1 ||
            !is_a_rank((struct job_rank){each.rank, each.size}))
            trace_damaged(trace, "impossible values in communicator", each.id);
        PUSH(&trace->communicators, each);
    }
}

const communicator_list *trace_communicators(struct trace *trace)
{
    return &trace->communicators;
}

const struct communicator *trace_communicator(struct trace *trace,
                                              const struct collective *collective)
{
    return &trace->communicators.items[collective->communicator - 1];
}

struct job_rank trace_rank(struct trace *trace, int64_t process)
{
    struct job_rank found = {0};
    EACH (each, &trace->communicators) {
        if (each->process == process && each->size > found.size)
            found = (struct job_rank){each->rank, each->size};
    }
    if (!trace->has_ranks)
        return found;
    sqlite3_stmt *query =
        database_query(&trace->database, "SELECT rank, size FROM ranks WHERE process = ?",
                       SQL_VALUES(sql_integer(process)));
    while (database_next(&trace->database, query)) {
        struct job_rank told = {sqlite3_column_int(query, 0), sqlite3_column_int(query, 1)};
        if (is_a_rank(told) && told.size > found.size)
            found = told;
    }
    return found;
}

enum process_end trace_process_end(struct trace *trace, int64_t process)
{
    return trace->has_ranks
               ? database_run(&trace->database, "SELECT end FROM ranks WHERE process = ?",
                              SQL_VALUES(sql_integer(process)))
               : PROCESS_UNSEEN;
}

static void read_collective(struct trace *trace, sqlite3_stmt *query, struct collective *collective)
{
    *collective = (struct collective){
        .call = sqlite3_column_int64(query, 0),
        .communicator = sqlite3_column_int64(query, 1),
        .sequence = sqlite3_column_int64(query, 2),
        .kind = sqlite3_column_int(query, 3),
        .state = sqlite3_column_int(query, 4),
        .type = sqlite3_column_int(query, 5),
        .reduction = sqlite3_column_int(query, 6),
        .peer = sqlite3_column_int(query, 7),
        .result = sqlite3_column_int(query, 8),
        .count = sqlite3_column_int64(query, 9),
        .source = sqlite3_column_int64(query, 10),
        .target = sqlite3_column_int64(query, 11),
        .stream = sqlite3_column_int64(query, 12),
        .stack = sqlite3_column_int64(query, 13),
        .start = sqlite3_column_int64(query, 14),
        .end = sqlite3_column_int64(query, 15),
    };
    if ((uint64_t)collective->communicator - 1 >= trace->communicators.count ||
        collective->sequence < 1 || collective->sequence > LARGEST_ID ||
        (unsigned)collective->kind >= COLLECTIVE_KINDS ||
        (unsigned)collective->state >= COLLECTIVE_STATES || !is_a_time(collective->start) ||
        !is_a_time(collective->end))
        trace_damaged(trace, "impossible values in the collective of call", collective->call);
}

struct cursor *trace_select_collectives(struct trace *trace, int64_t process)
{
    if (!trace->communicators.count)
        return cursor_open(trace, NULL);
    return cursor_open(trace, database_query(&trace->database,
                                             SELECT_COLLECTIVES
                                             "WHERE NOT ?1 OR communicator NOT IN (SELECT id FROM "
                                             "communicators WHERE process != ?1) ORDER BY call",
                                             SQL_VALUES(sql_integer(process))));
}

bool cursor_next_collective(struct cursor *cursor, struct collective *collective)
{
    struct trace *trace = cursor->trace;
    for (sqlite3_stmt *query; (query = cursor_step(cursor));) {
        read_collective(trace, query, collective);
        struct call call = {.id = collective->call,
                            .process = trace_communicator(trace, collective)->process};
        if (!trace_has_dropped(trace, &call))
            return true;
    }
    return false;
}

bool trace_collective(struct trace *trace, int64_t call, struct collective *collective)
{
    if (!trace->communicators.count)
        return false;
    sqlite3_stmt *query = database_query(&trace->database, SELECT_COLLECTIVES "WHERE call = ?",
                                         SQL_VALUES(sql_integer(call)));
    if (!database_next(&trace->database, query))
        return false;
    read_collective(trace, query, collective);
    database_finish(&trace->database, query);
    return true;
}
