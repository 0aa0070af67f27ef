#include "schema/trace/private.h"

enum { PAGE_SIZE = 1024 }; // most of its tables have a few rows

// Those that were live at a kept call.
static const char copy_blocks[] =
    "INSERT INTO block_log SELECT * FROM source.block_log"
    "    WHERE allocation IN (SELECT id FROM source.objects WHERE created IN kept)"
    "    AND (SELECT min(id) FROM kept WHERE id > made_after) <= coalesce(freed_after, 1 << 62);"
    "INSERT INTO operators SELECT * FROM source.operators"
    "    WHERE stack IN (SELECT stack FROM source.call_log WHERE id IN kept)";

static const char copy_kept_calls[] =
    "INSERT INTO call_log SELECT id, (SELECT id FROM kept WHERE id = c.parent), span, process, "
    "thread,"
    "    api, arguments, stack, kernel, context, code, start, duration, landmark"
    "    FROM source.call_log AS c WHERE id IN kept;"
    "UPDATE call_log AS c SET span = coalesce((SELECT max(id) - c.id FROM call_log"
    "    WHERE id > c.id AND id <= c.id + c.span AND thread = c.thread), 0);"
    "INSERT INTO facts SELECT * FROM source.facts WHERE call IN kept;"
    "INSERT INTO logs SELECT * FROM source.logs WHERE call IN kept;"
    "INSERT INTO waits SELECT * FROM source.waits WHERE host_call IN kept;"
    "INSERT INTO objects SELECT * FROM source.objects WHERE created IN kept;"
    "UPDATE objects SET destroyed = NULL WHERE destroyed NOT IN kept;"
    "INSERT INTO payloads SELECT * FROM source.payloads WHERE call IN kept AND "
    "    role NOT IN ('readback', 'result');"
    "INSERT INTO blobs SELECT * FROM source.blobs"
    "    WHERE digest IN (SELECT digest FROM payloads);"
    "INSERT INTO chunks SELECT * FROM source.chunks WHERE id IN (SELECT chunk FROM blobs);"
    "INSERT INTO arguments SELECT * FROM source.arguments WHERE id IN (SELECT arguments FROM "
    "call_log);"
    "INSERT INTO kernels SELECT * FROM source.kernels WHERE id IN (SELECT kernel FROM call_log);"
    "INSERT INTO stacks SELECT * FROM source.stacks WHERE id IN (SELECT stack FROM call_log"
    "    UNION SELECT made_at FROM block_log UNION SELECT freed_at FROM block_log);"
    "INSERT INTO stack_frames SELECT * FROM source.stack_frames WHERE stack IN (SELECT id FROM "
    "stacks);"
    "INSERT INTO frames SELECT * FROM source.frames WHERE id IN (SELECT frame FROM stack_frames);"
    "INSERT INTO apis SELECT * FROM source.apis WHERE id IN (SELECT api FROM call_log);"
    "UPDATE apis SET calls = (SELECT count(*) FROM call_log WHERE api = apis.id);"
    "INSERT INTO threads SELECT * FROM source.threads WHERE id IN (SELECT thread FROM call_log);"
    "UPDATE threads SET last_call = (SELECT max(id) FROM call_log WHERE thread = threads.id);"
    "INSERT INTO processes SELECT * FROM source.processes WHERE id IN (SELECT process FROM "
    "call_log);"
    "UPDATE processes SET calls = (SELECT count(*) FROM call_log"
    "    WHERE process = processes.id AND parent IS NULL);"
    "INSERT INTO devices SELECT * FROM source.devices WHERE process IN (SELECT id FROM processes);"
    "INSERT INTO results SELECT * FROM source.results;"
    "INSERT INTO warnings SELECT * FROM source.warnings;"
    "INSERT INTO meta SELECT * FROM source.meta;"
    "INSERT OR IGNORE INTO meta SELECT 'reduced from', sum(calls) FROM source.processes;"
    "COMMIT";

char *trace_write_subset(struct trace *trace, const id_list *calls, const char *path)
{
    struct database database;
    database_connect(&database, store_create(path));
    database_create_tables(&database, PAGE_SIZE, 0);
    // The locking mode is that of database_open(), for the same reason.
    database_script(&database, "COMMIT; PRAGMA locking_mode = EXCLUSIVE");
    char *source = store_uri(trace->database.store);
    database_run(&database, "ATTACH ? AS source", SQL_VALUES(sql_text(source)));
    database_script(&database, "BEGIN; CREATE TEMP TABLE kept (id INTEGER PRIMARY KEY)");
    EACH (id, calls)
        database_run(&database, "INSERT OR IGNORE INTO kept VALUES (?)",
                     SQL_VALUES(sql_integer(*id)));
    if (trace->version >= FIRST_VERSION_WITH_BLOCKS)
        database_script(&database, copy_blocks);
    database_script(&database, copy_kept_calls);
    free(source);
    return database_close_derived(&database, &trace->database);
}
