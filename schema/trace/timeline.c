// NVTX ranges, work on the GPU, and changes in the use of memory.
#include <string.h>

#include "base/numbers.h"
#include "schema/trace/private.h"

static struct cursor *select_rows(struct trace *trace, const char *sql, int64_t process)
{
    if (trace->version < FIRST_VERSION_WITH_TIMELINE)
        return cursor_open(trace, NULL);
    return cursor_open(trace,
                       database_query(&trace->database, sql, SQL_VALUES(sql_integer(process))));
}

struct cursor *trace_select_ranges(struct trace *trace, int64_t process)
{
    return select_rows(trace,
                       "SELECT id, process, tid, kind, domain, name, start, duration FROM ranges "
                       "WHERE NOT ?1 OR process = ?1 ORDER BY id",
                       process);
}

bool cursor_next_range(struct cursor *cursor, struct nvtx_range *range)
{
    sqlite3_stmt *query = cursor_step(cursor);
    if (!query)
        return false;
    *range = (struct nvtx_range){
        .id = sqlite3_column_int64(query, 0),
        .process = sqlite3_column_int64(query, 1),
        .tid = sqlite3_column_int64(query, 2),
        .domain = column_text(query, 4),
        .name = column_text(query, 5),
        .start = sqlite3_column_int64(query, 6),
        .ended = sqlite3_column_type(query, 7) != SQLITE_NULL,
        .duration = sqlite3_column_int64(query, 7),
    };
    while (range->kind < RANGE_KINDS &&
           strcmp(range_kind_name(range->kind), column_text(query, 3)) != 0)
        range->kind++;
    if (range->kind == RANGE_KINDS || !is_a_time(range->start) || !is_a_time(range->duration))
        trace_damaged(cursor->trace, "impossible values in NVTX range", range->id);
    return true;
}

struct cursor *trace_select_work(struct trace *trace, int64_t process)
{
    return select_rows(trace,
                       "SELECT id, process, call, kind, kernel, bytes, device, stream, start, "
                       "duration FROM gpu_work WHERE NOT ?1 OR process = ?1 "
                       "ORDER BY process, device, stream, start",
                       process);
}

bool cursor_next_work(struct cursor *cursor, struct gpu_work *work)
{
    sqlite3_stmt *query = cursor_step(cursor);
    if (!query)
        return false;
    *work = (struct gpu_work){
        .id = sqlite3_column_int64(query, 0),
        .process = sqlite3_column_int64(query, 1),
        .call = sqlite3_column_int64(query, 2),
        .kernel = sqlite3_column_int64(query, 4),
        .bytes = sqlite3_column_int64(query, 5),
        .device = sqlite3_column_int64(query, 6),
        .stream = sqlite3_column_int64(query, 7),
        .start = sqlite3_column_int64(query, 8),
        .duration = sqlite3_column_int64(query, 9),
    };
    while (work->kind < WORK_KINDS &&
           strcmp(work_kind_name(work->kind), column_text(query, 3)) != 0)
        work->kind++;
    if (work->kind == WORK_KINDS || !is_a_time(work->start) || !is_a_time(work->duration))
        trace_damaged(cursor->trace, "impossible values in GPU work", work->id);
    return true;
}

struct cursor *trace_select_memory_changes(struct trace *trace, int64_t process)
{
    // A range is free from the start of its release, and taken from the end of its allocation.
    return cursor_open(
        trace, database_query(
                   &trace->database,
                   "SELECT start + made * coalesce(duration, 0) AS time, made, coalesce(parent, "
                   "id), process, kind, size FROM call_log JOIN ("
                   "    SELECT 1 AS made, created AS call, kind, size FROM objects WHERE size > 0"
                   "    UNION ALL SELECT 0, destroyed, kind, size FROM objects WHERE size > 0"
                   ") ON id = call WHERE NOT ?1 OR process = ?1 ORDER BY time, made",
                   SQL_VALUES(sql_integer(process))));
}

bool cursor_next_memory_change(struct cursor *cursor, struct memory_change *change)
{
    sqlite3_stmt *query = cursor_step(cursor);
    if (!query)
        return false;
    *change = (struct memory_change){
        .time = sqlite3_column_int64(query, 0),
        .allocated = sqlite3_column_int(query, 1),
        .call = sqlite3_column_int64(query, 2),
        .process = sqlite3_column_int64(query, 3),
        .kind = object_kind_parse(column_text(query, 4)),
        .size = sqlite3_column_int64(query, 5),
    };
    if (!is_a_time(change->time))
        trace_damaged(cursor->trace, "impossible values in call", change->call);
    return true;
}

int64_t trace_end_time(struct trace *trace)
{
    int64_t end = trace_number(trace, "duration");
    if (!end)
        end = database_run(&trace->database,
                           "SELECT max(start + coalesce(duration, 0)) FROM call_log", NULL, 0);
    return end > 0 && is_a_time(end) ? end : 1;
}
