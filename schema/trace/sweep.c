#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/numbers.h"
#include "schema/trace/private.h"
#include "schema/trace/writing.h"

enum { ROWS_PER_STEP = 2048, CHUNKS_PER_STEP = 32 };

// In these statements, ?1 is the process, ?2 the first call after its cut, and ?3 the cut's time.
// What a reader must never see half done:
static const char *const drop[] = {
    "UPDATE call_log SET parent = NULL WHERE id IN kept_calls AND parent NOT IN kept_calls",
    "DELETE FROM payloads WHERE call IN kept_calls AND role NOT IN " IMAGE_ROLES,
    "DELETE FROM objects WHERE process = ?1 AND created < ?2 AND created NOT IN kept_calls",
    "UPDATE objects SET destroyed = NULL"
    "    WHERE process = ?1 AND destroyed < ?2 AND destroyed NOT IN kept_calls",
    "DELETE FROM threads WHERE process = ?1 AND last_call < ?2"
    "    AND id NOT IN (SELECT thread FROM call_log WHERE id IN kept_calls)",
    "DELETE FROM pieces WHERE process = ?1 AND before != ?2",
};

#define IS_GONE(call) "NOT EXISTS (SELECT 1 FROM call_log WHERE call_log.id = " call ")"
#define DROPPED_CALLS                                                                              \
    "FROM call_log WHERE id BETWEEN ?4 AND ?5 AND process = ?1 AND id NOT IN kept_calls"

// The rest goes table by table. A step takes the keys from ?4 to ?5.
static const struct stage {
    const char *table, *key;
    enum { UP_TO_CUT, UP_TO_EPOCH, ALL } reach;
    const char *first; // once, or NULL
    const char *step[2];
} stages[] = {
    {"call_log",
     "id",
     UP_TO_CUT,
     NULL,
     {"UPDATE apis SET calls = calls - gone FROM (SELECT api, count(*) AS gone " DROPPED_CALLS
      " GROUP BY api) WHERE id = api",
      "DELETE " DROPPED_CALLS}},
    {"payloads",
     "id",
     ALL,
     "UPDATE cuts SET is_swept = 1",
     {"DELETE FROM payloads WHERE id BETWEEN ?4 AND ?5 AND call < ?2 AND " IS_GONE("call")}},
    {"facts",
     "call",
     UP_TO_CUT,
     NULL,
     {"DELETE FROM facts WHERE call BETWEEN ?4 AND ?5 AND " IS_GONE("call")}},
    {"logs",
     "call",
     UP_TO_CUT,
     NULL,
     {"DELETE FROM logs WHERE call BETWEEN ?4 AND ?5 AND " IS_GONE("call")}},
    {"collective_log",
     "call",
     UP_TO_CUT,
     NULL,
     {"DELETE FROM collective_log WHERE call BETWEEN ?4 AND ?5 AND " IS_GONE("call")}},
    {"waits",
     "before",
     UP_TO_CUT,
     NULL,
     {"DELETE FROM waits WHERE before BETWEEN ?4 AND ?5 AND " IS_GONE("host_call")}},
    {"gpu_work",
     "id",
     ALL,
     NULL,
     {"DELETE FROM gpu_work WHERE id BETWEEN ?4 AND ?5 AND process = ?1"
      "    AND coalesce(call < ?2, start < ?3)"}},
    {"ranges",
     "id",
     ALL,
     NULL,
     {"DELETE FROM ranges WHERE id BETWEEN ?4 AND ?5 AND process = ?1 AND start + duration < ?3"}},
    {"block_log",
     "id",
     ALL,
     "INSERT INTO needed SELECT max(id) FROM block_log WHERE process = ?1 AND made_after < ?2"
     "    GROUP BY allocation",
     {"DELETE FROM block_log AS b WHERE id BETWEEN ?4 AND ?5 AND process = ?1 AND made_after < ?2"
      "    AND (allocation NOT IN (SELECT id FROM objects) OR freed_after < ?2"
      "    AND id NOT IN needed AND NOT EXISTS (SELECT 1 FROM kept_calls"
      "        WHERE kept_calls.id > made_after AND kept_calls.id <= freed_after))"}},
    {"arguments",
     "id",
     UP_TO_EPOCH,
     "INSERT OR IGNORE INTO needed SELECT arguments FROM call_log"
     "    WHERE id < ?6 AND arguments IS NOT NULL",
     {"DELETE FROM arguments WHERE id BETWEEN ?4 AND ?5 AND id NOT IN needed"}},
};

enum { STAGE_OF_CHUNKS = LENGTH(stages) + 1 };

static void run(struct sweep *sweep, const char *sql, int64_t last)
{
    if (sql)
        database_run(sweep->database, sql,
                     SQL_VALUES(sql_integer(sweep->cut.process), sql_integer(sweep->cut.before),
                                sql_integer(sweep->cut.time), sql_integer(sweep->next),
                                sql_integer(last), sql_integer(sweep->epoch.call)));
}

static void doom_chunks(struct sweep *sweep)
{
    struct database *database = sweep->database;
    database_script(database, "DELETE FROM kept_calls; DELETE FROM blobs WHERE digest NOT IN"
                              "    (SELECT digest FROM payloads UNION SELECT digest FROM pieces)");
    sqlite3_stmt *query = database_query(
        database, "SELECT id FROM chunks WHERE id NOT IN (SELECT chunk FROM blobs)", NULL, 0);
    while (database_next(database, query)) {
        int64_t id = sqlite3_column_int64(query, 0);
        if (!map_get(&sweep->held, id)) {
            map_set(&sweep->doomed, id, true);
            PUSH(&sweep->queue, id);
        }
    }
    id_list_sort(&sweep->queue);
}

static void begin_stage(struct sweep *sweep, unsigned number)
{
    sweep->stage = number;
    if (number == STAGE_OF_CHUNKS) {
        doom_chunks(sweep);
        return;
    }
    const struct stage *stage = &stages[number - 1];
    char *sql = format_string("SELECT max(%s) + 1 FROM %s", stage->key, stage->table);
    sweep->next = 0;
    // The last arguments stay, so that SQLite gives no later ones a lower id.
    sweep->end = stage->reach == UP_TO_CUT     ? sweep->cut.before
                 : stage->reach == UP_TO_EPOCH ? sweep->epoch.arguments
                                               : database_run(sweep->database, sql, NULL, 0);
    free(sql);
    database_script(sweep->database, "DELETE FROM needed");
    run(sweep, stage->first, 0);
}

static void sweep_rows(struct sweep *sweep)
{
    const struct stage *stage = &stages[sweep->stage - 1];
    char *sql = format_string("SELECT %s FROM %s WHERE %s >= ? ORDER BY 1 LIMIT 1 OFFSET %d",
                              stage->key, stage->table, stage->key, ROWS_PER_STEP);
    int64_t last = database_run(sweep->database, sql, SQL_VALUES(sql_integer(sweep->next)));
    free(sql);
    last = last && last < sweep->end ? last : sweep->end - 1;
    for (size_t i = 0; i < LENGTH(stage->step); i++)
        run(sweep, stage->step[i], last);
    sweep->next = last + 1;
    if (sweep->next >= sweep->end)
        begin_stage(sweep, sweep->stage + 1);
}

static void sweep_chunks(struct sweep *sweep)
{
    for (int i = 0; i < CHUNKS_PER_STEP && sweep->queue.count; i++) {
        int64_t id = sweep->queue.items[--sweep->queue.count];
        if (map_get(&sweep->doomed, id))
            database_run(sweep->database, "DELETE FROM chunks WHERE id = ?",
                         SQL_VALUES(sql_integer(id)));
    }
    if (sweep->queue.count)
        return;
    map_free(&sweep->doomed, NULL);
    sweep->stage = 0;
}

void sweep_free(struct sweep *sweep)
{
    map_free(&sweep->held, NULL);
    map_free(&sweep->doomed, NULL);
    free(sweep->queue.items);
}

void sweep_hold(struct sweep *sweep, int64_t chunk)
{
    if (!sweep->is_allowed || !chunk)
        return;
    map_set(&sweep->held, chunk, map_get(&sweep->held, chunk) + 1);
    map_remove(&sweep->doomed, chunk);
}

void sweep_release(struct sweep *sweep, const int64_t *chunks, size_t count)
{
    for (size_t i = 0; sweep->is_allowed && i < count; i++) {
        uint64_t holders = map_get(&sweep->held, chunks[i]);
        if (holders > 1)
            map_set(&sweep->held, chunks[i], holders - 1);
        else
            map_remove(&sweep->held, chunks[i]);
    }
}

void writer_allow_drops(struct writer *writer)
{
    writer->sweep.is_allowed = true;
    live_writer_reuse_pages(&writer->live);
    database_script(&writer->database,
                    "COMMIT; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; BEGIN;"
                    "CREATE TEMP TABLE needed (id INTEGER PRIMARY KEY)");
}

uint64_t writer_disk_room(const struct writer *writer)
{
    struct statvfs disk;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t room = limit.rlim_cur - smaller(limit.rlim_cur, writer->live.store->size);
    if (fstatvfs(writer->live.files.trace, &disk) == 0 && disk.f_blocks)
        room = smaller(room, product(disk.f_bavail, disk.f_frsize));
    return sum(room, page_offset(writer->live.reusable.count));
}

struct trace *writer_read(struct writer *writer)
{
    writer_flush_calls(writer);
    return trace_borrow(&writer->database);
}

struct epoch writer_begin_epoch(struct writer *writer)
{
    return (struct epoch){
        writer->next_call,
        database_run(&writer->database, "SELECT max(id) FROM arguments", NULL, 0)};
}

void writer_drop(struct writer *writer, const struct cut *cut, const id_list *kept,
                 struct epoch epoch)
{
    struct sweep *sweep = &writer->sweep;
    sweep->cut = *cut;
    sweep->epoch = epoch;
    writer_flush_calls(writer);
    EACH (id, kept)
        database_run(&writer->database, "INSERT OR IGNORE INTO kept_calls VALUES (?)",
                     SQL_VALUES(sql_integer(*id)));
    database_add_cut(&writer->database, cut, false);
    for (size_t i = 0; i < LENGTH(drop); i++)
        run(sweep, drop[i], 0);
    begin_stage(sweep, 1);
}

void writer_drop_snapshot(struct writer *writer, int64_t process, int64_t before)
{
    database_run(&writer->database, "DELETE FROM pieces WHERE process = ? AND before = ?",
                 SQL_VALUES(sql_integer(process), sql_integer(before)));
    begin_stage(&writer->sweep, STAGE_OF_CHUNKS);
}

void writer_sweep(struct writer *writer)
{
    if (writer->sweep.stage == STAGE_OF_CHUNKS)
        sweep_chunks(&writer->sweep);
    else if (writer->sweep.stage)
        sweep_rows(&writer->sweep);
}

bool writer_is_sweeping(const struct writer *writer)
{
    return writer->sweep.stage && !writer_error(writer);
}

bool writer_is_read(const struct writer *writer)
{
    return live_writer_is_read(&writer->live);
}

void writer_mind_readers(struct writer *writer, bool minds)
{
    writer->live.minds_readers = minds;
}
