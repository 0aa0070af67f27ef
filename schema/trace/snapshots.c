// Cuts, and the pieces of their snapshots.
#include "base/numbers.h"
#include "base/snapshot_part.h"
#include "schema/trace/private.h"

void database_add_cut(struct database *database, const struct cut *cut, bool is_swept)
{
    database_run(database, "INSERT OR REPLACE INTO cuts VALUES (?, ?, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(cut->process), sql_integer(cut->before),
                            sql_integer(cut->time), sql_integer(cut->has_snapshot),
                            sql_integer(cut->calls), sql_integer(cut->failures),
                            sql_integer(is_swept)));
}

static void load_kept_calls(struct trace *trace)
{
    sqlite3_stmt *query = database_query(&trace->database, "SELECT id FROM kept_calls", NULL, 0);
    while (database_next(&trace->database, query))
        map_set(&trace->kept, sqlite3_column_int64(query, 0), true);
}

void trace_load_cuts(struct trace *trace)
{
    trace->has_cuts = trace_has_table(trace, "cuts");
    if (!trace->has_cuts)
        return;
    int64_t unswept = 0;
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT process, before, time, has_snapshot, calls, failures, is_swept FROM cuts", NULL, 0);
    while (database_next(&trace->database, query)) {
        struct cut cut = {.process = sqlite3_column_int64(query, 0),
                          .before = sqlite3_column_int64(query, 1),
                          .time = sqlite3_column_int64(query, 2),
                          .has_snapshot = sqlite3_column_int(query, 3),
                          .calls = sqlite3_column_int64(query, 4),
                          .failures = sqlite3_column_int64(query, 5)};
        if (cut.before < 1 || cut.before > LARGEST_ID || !is_a_time(cut.time) ||
            (uint64_t)cut.calls > LARGEST_ID || (uint64_t)cut.failures > LARGEST_ID)
            trace_damaged(trace, "impossible values in the cut of process", cut.process);
        PUSH(&trace->cuts, cut);
        unswept = sqlite3_column_int(query, 6) ? unswept : cut.process;
    }
    trace->unswept = unswept ? trace_cut(trace, unswept) : NULL;
    if (trace->unswept)
        load_kept_calls(trace);
}

bool trace_has_dropped(const struct trace *trace, const struct call *call)
{
    const struct cut *cut = trace->unswept;
    return cut && call->process == cut->process && call->id < cut->before &&
           !map_get(&trace->kept, call->id);
}

const struct cut *trace_cut(struct trace *trace, int64_t process)
{
    EACH (cut, &trace->cuts) {
        if (cut->process == process)
            return cut;
    }
    return NULL;
}

static void load_pieces(struct trace *trace, const struct cut *cut, piece_list *pieces)
{
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT id, object, context, buffer, address, size, width, height, name, digest "
        "FROM pieces WHERE process = ? AND before = ? ORDER BY object, address",
        SQL_VALUES(sql_integer(cut->process), sql_integer(cut->before)));
    while (database_next(&trace->database, query)) {
        struct piece piece = {.id = sqlite3_column_int64(query, 0),
                              .process = cut->process,
                              .before = cut->before,
                              .object = sqlite3_column_int64(query, 1),
                              .context = sqlite3_column_int64(query, 2),
                              .buffer = sqlite3_column_int64(query, 3),
                              .address = sqlite3_column_int64(query, 4),
                              .size = sqlite3_column_int64(query, 5),
                              .width = sqlite3_column_int64(query, 6),
                              .height = sqlite3_column_int64(query, 7),
                              .name = trace_keep_text(trace, column_text(query, 8)),
                              .digest = column_digest(query, 9)};
        if (piece.id < 1 || piece.id > LARGEST_ID || !piece.size || piece.size > LARGEST_PIECE ||
            !piece.width != !piece.height)
            trace_damaged(trace, "impossible values in piece", piece.id);
        PUSH(pieces, piece);
    }
}

static void free_list(void *pieces)
{
    free(((piece_list *)pieces)->items);
    free(pieces);
}

static void free_lists(void *processes)
{
    map_free(processes, free_list);
}

const piece_list *trace_pieces(struct trace *trace, int64_t process)
{
    static const struct cache_kind kind = {sizeof(struct map), free_lists};
    struct map *processes = trace_cache(trace, &kind);
    piece_list *pieces = map_get_pointer(processes, process);
    if (pieces)
        return pieces;
    pieces = allocate(sizeof *pieces);
    map_set_pointer(processes, process, pieces);
    const struct cut *cut = trace_cut(trace, process);
    if (cut && cut->has_snapshot)
        load_pieces(trace, cut, pieces);
    return pieces;
}
