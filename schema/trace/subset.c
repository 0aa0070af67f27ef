// Writes a new trace with some of another's calls.
#include "base/numbers.h"
#include "schema/trace/chunks.h"
#include "schema/trace/private.h"
#include "schema/trace/storage/page.h"

enum { SMALL_PAGE = 1024 }; // for a trace whose tables mostly have a few rows
#define MUCH_DATA (4 * MIB)

struct trimmed {
    struct trace *source;
    struct database database;
    struct chunks chunks;
    struct cut cut;
};

// Those that were live at a kept call or at a cut, and one that shows that an allocation has any.
static const char copy_blocks[] =
    "INSERT INTO block_log SELECT * FROM source.block_log AS b"
    "    WHERE allocation IN (SELECT id FROM source.objects WHERE created IN kept)"
    "    AND ((SELECT min(id) FROM kept WHERE id > made_after) <= coalesce(freed_after, 1 << 62)"
    "        OR made_after >= (SELECT before FROM cuts WHERE process = b.process)"
    "            AND made_after IN kept"
    "        OR id IN (SELECT min(id) FROM source.block_log WHERE EXISTS (SELECT 1 FROM cuts)"
    "            GROUP BY allocation));"
    "INSERT INTO operators SELECT * FROM source.operators"
    "    WHERE stack IN (SELECT stack FROM source.call_log WHERE id IN kept)";

static const char copy_pieces[] =
    "INSERT INTO pieces SELECT * FROM source.pieces WHERE -id IN kept;"
    "INSERT INTO cuts SELECT process, before, time, has_snapshot, calls, failures, 1"
    "    FROM source.cuts WHERE process IN (SELECT process FROM pieces)";

static const char copy_ranks[] =
    "INSERT INTO ranks SELECT * FROM source.ranks;"
    "INSERT INTO communicators SELECT * FROM source.communicators;"
    "INSERT INTO collective_log SELECT * FROM source.collective_log WHERE call IN kept";

static const char copy_inputs[] =
    "INSERT INTO payloads SELECT * FROM source.payloads WHERE call IN kept AND "
    "    role NOT IN ('readback', 'result')";

static const char copy_payloads_after_cut[] =
    "INSERT INTO payloads SELECT * FROM source.payloads WHERE call IN kept AND "
    "    (call >= (SELECT before FROM cuts) OR role IN " IMAGE_ROLES ")";

static const char copy_timeline[] =
    "INSERT INTO ranges SELECT r.* FROM source.ranges AS r JOIN cuts USING (process)"
    "    WHERE coalesce(start + duration >= time, 1);"
    "INSERT INTO gpu_work SELECT w.* FROM source.gpu_work AS w JOIN cuts USING (process)"
    "    WHERE coalesce(call >= before, start >= time)";

// A failure's verdict rests on calls that may be gone.
static const char note_reduction[] =
    "DELETE FROM meta WHERE key = 'judged up to';"
    "INSERT OR IGNORE INTO meta SELECT 'reduced from', sum(calls) FROM source.processes";

static const char copy_kept_calls[] =
    "INSERT INTO call_log SELECT id, (SELECT id FROM kept WHERE id = c.parent), span, process, "
    "thread,"
    "    api, arguments, stack, kernel, context, code, start, duration, landmark"
    "    FROM source.call_log AS c WHERE id IN kept;"
    "UPDATE call_log AS c SET span = coalesce((SELECT max(id) - c.id FROM call_log"
    "    WHERE id > c.id AND id <= c.id + c.span AND thread = c.thread), 0) WHERE span;"
    "INSERT INTO facts SELECT * FROM source.facts WHERE call IN kept;"
    "INSERT INTO logs SELECT * FROM source.logs WHERE call IN kept;"
    "INSERT INTO waits SELECT * FROM source.waits WHERE host_call IN kept;"
    "INSERT INTO objects SELECT * FROM source.objects WHERE created IN kept;"
    "UPDATE objects SET destroyed = NULL WHERE destroyed NOT IN kept;"
    "INSERT INTO blobs SELECT * FROM source.blobs"
    "    WHERE digest IN (SELECT digest FROM payloads UNION SELECT digest FROM pieces);"
    "INSERT INTO chunks SELECT * FROM source.chunks WHERE id IN (SELECT chunk FROM blobs);"
    "INSERT INTO kernels SELECT * FROM source.kernels WHERE id IN (SELECT kernel FROM call_log "
    "UNION SELECT kernel FROM gpu_work);"
    "INSERT INTO stacks SELECT * FROM source.stacks WHERE id IN (SELECT stack FROM call_log"
    "    UNION SELECT made_at FROM block_log UNION SELECT freed_at FROM block_log);"
    "INSERT INTO stack_frames SELECT * FROM source.stack_frames WHERE stack IN (SELECT id FROM "
    "stacks);"
    "INSERT INTO frames SELECT * FROM source.frames WHERE id IN (SELECT frame FROM stack_frames);"
    "INSERT INTO apis SELECT * FROM source.apis WHERE id IN (SELECT api FROM call_log);"
    "UPDATE apis SET calls = count FROM (SELECT api, count(*) AS count FROM call_log GROUP BY api)"
    "    WHERE id = api;"
    "INSERT INTO threads SELECT * FROM source.threads WHERE id IN (SELECT thread FROM call_log);"
    "UPDATE threads SET last_call = last"
    "    FROM (SELECT thread, max(id) AS last FROM call_log GROUP BY thread) WHERE id = thread;"
    "INSERT INTO processes SELECT * FROM source.processes WHERE id IN (SELECT process FROM "
    "call_log);"
    "UPDATE processes SET calls = (SELECT count(*) FROM call_log"
    "    WHERE process = processes.id AND parent IS NULL);"
    "INSERT INTO results SELECT * FROM source.results;"
    "INSERT INTO warnings SELECT * FROM source.warnings;"
    "INSERT INTO meta SELECT * FROM source.meta";

static void begin(struct database *database, struct trace *trace, const id_list *calls,
                  const char *path, int page_size)
{
    database_connect(database, store_create(path));
    database_create_tables(database, page_size, 0);
    // The locking mode is that of database_open(), for the same reason.
    database_script(database, "COMMIT; PRAGMA locking_mode = EXCLUSIVE");
    char *source = store_uri(trace->database.store);
    database_run(database, "ATTACH ? AS source", SQL_VALUES(sql_text(source)));
    free(source);
    database_script(database, "BEGIN; CREATE TEMP TABLE kept (id INTEGER PRIMARY KEY)");
    EACH (id, calls)
        database_run(database, "INSERT OR IGNORE INTO kept VALUES (?)",
                     SQL_VALUES(sql_integer(*id)));
}

// For a table whose last column the source may lack.
static void copy_rows(struct database *database, struct trace *trace, const char *table,
                      const char *last_column, const char *condition)
{
    char *sql = format_string("INSERT INTO %s SELECT *%s FROM source.%s WHERE %s", table,
                              trace_has_column(trace, table, last_column) ? "" : ", NULL", table,
                              condition);
    database_script(database, sql);
    free(sql);
}

static void copy_calls(struct database *database, struct trace *trace)
{
    if (trace->version >= FIRST_VERSION_WITH_BLOCKS)
        database_script(database, copy_blocks);
    if (trace->has_ranks)
        database_script(database, copy_ranks);
    database_script(database, copy_kept_calls);
    copy_rows(database, trace, "arguments", "parameters", "id IN (SELECT arguments FROM call_log)");
    copy_rows(database, trace, "devices", "uuid", "process IN (SELECT id FROM processes)");
}

static uint64_t bytes_of_pieces(struct trace *trace, const id_list *calls)
{
    uint64_t bytes = 0;
    EACH (cut, &trace->cuts) {
        EACH (piece, trace_pieces(trace, cut->process))
            bytes += id_list_has(calls, piece_key(piece)) ? piece->size : 0;
    }
    return bytes;
}

char *trace_write_subset(struct trace *trace, const id_list *calls, const char *path)
{
    struct database database;
    begin(&database, trace, calls, path,
          bytes_of_pieces(trace, calls) > MUCH_DATA ? PAGE_BYTES : SMALL_PAGE);
    if (trace->has_cuts)
        database_script(&database, copy_pieces);
    database_script(&database, copy_inputs);
    copy_calls(&database, trace);
    database_script(&database, note_reduction);
    database_script(&database, "COMMIT");
    return database_close_derived(&database, &trace->database);
}

struct trimmed *trimmed_begin(struct trace *trace, const struct cut *cut, const id_list *kept,
                              int64_t last, const char *path)
{
    struct trimmed *trimmed = allocate(sizeof *trimmed);
    struct database *database = trimmed->chunks.database = &trimmed->database;
    trimmed->source = trace;
    trimmed->cut = *cut;
    begin(database, trace, kept, path, PAGE_BYTES);
    database_run(
        database,
        "INSERT INTO kept SELECT id FROM source.call_log WHERE process = ? AND id BETWEEN ? AND ?",
        SQL_VALUES(sql_integer(cut->process), sql_integer(cut->before),
                   sql_integer(last ? last : INT64_MAX)));
    database_add_cut(database, cut, true);
    database_script(database, copy_payloads_after_cut);
    if (trace->version >= FIRST_VERSION_WITH_TIMELINE && !last)
        database_script(database, copy_timeline);
    copy_calls(database, trace);
    if (last)
        database_script(database, note_reduction);
    return trimmed;
}

bool trimmed_add_piece(struct trimmed *trimmed, struct piece piece, const void *bytes)
{
    id_list ids = {0};
    piece.process = trimmed->cut.process;
    piece.before = trimmed->cut.before;
    piece.digest = (struct digest){0};
    for (uint64_t offset = 0; bytes && offset < piece.size; offset += CHUNK_SIZE) {
        const char *chunk = (const char *)bytes + offset;
        size_t size = smaller(CHUNK_SIZE, piece.size - offset);
        struct digest hash = digest_bytes(chunk, size);
        digest_extend(&piece.digest, hash);
        PUSH(&ids, chunks_add(&trimmed->chunks, hash, chunk, size));
    }
    chunks_add_piece(&trimmed->chunks, &piece, ids.items, ids.count);
    free(ids.items);
    return !trimmed->database.error;
}

void trimmed_add_warning(struct trimmed *trimmed, const char *message)
{
    database_run(&trimmed->database, "INSERT OR IGNORE INTO warnings VALUES (NULL, ?, ?)",
                 SQL_VALUES(sql_integer(trimmed->cut.process), sql_text(message)));
}

char *trimmed_end(struct trimmed *trimmed)
{
    database_script(&trimmed->database, "COMMIT");
    char *error = database_close_derived(&trimmed->database, &trimmed->source->database);
    chunks_free(&trimmed->chunks);
    free(trimmed);
    return error;
}
