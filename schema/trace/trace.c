#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "schema/trace/private.h"
#include "schema/trace/storage/wal.h"

enum { MOST_APIS = 10000 };

void *trace_keep(struct trace *trace, const void *bytes, size_t size)
{
    void *copy = memcpy(allocate(size), bytes, size);
    PUSH(&trace->owned, copy);
    return copy;
}

const char *trace_keep_text(struct trace *trace, const char *text)
{
    size_t size = strlen(text) + 1;
    uint64_t key = hash_bytes(text, size, 0);
    char *kept = map_get_pointer(&trace->strings, key);
    if (!kept || strcmp(kept, text) != 0) {
        kept = trace_keep(trace, text, size);
        map_set_pointer(&trace->strings, key, kept);
    }
    return kept;
}

string_list trace_collect_text(struct trace *trace, sqlite3_stmt *query)
{
    string_list texts = {0};
    while (database_next(&trace->database, query))
        PUSH(&texts, trace_keep_text(trace, column_text(query, 0)));
    return texts;
}

struct cursor *cursor_open(struct trace *trace, sqlite3_stmt *query)
{
    struct cursor *cursor = allocate(sizeof *cursor);
    *cursor = (struct cursor){trace, query};
    return cursor;
}

sqlite3_stmt *cursor_step(struct cursor *cursor)
{
    if (!database_next(&cursor->trace->database, cursor->query))
        cursor->query = NULL;
    return cursor->query;
}

void cursor_close(struct cursor *cursor)
{
    database_finish(&cursor->trace->database, cursor->query);
    free(cursor);
}

void trace_damaged(const struct trace *trace, const char *what, int64_t id)
{
    die(STATUS_BAD_INPUT, "%s is damaged: %s %" PRId64 ". Copy it again, or record a new one",
        trace_path(trace), what, id);
}

bool trace_has_table(struct trace *trace, const char *name)
{
    return database_run(&trace->database, "SELECT 1 FROM sqlite_master WHERE name = ?",
                        SQL_VALUES(sql_text(name)));
}

bool trace_has_column(struct trace *trace, const char *table, const char *name)
{
    return database_run(&trace->database, "SELECT 1 FROM pragma_table_info(?) WHERE name = ?",
                        SQL_VALUES(sql_text(table), sql_text(name)));
}

static int64_t check_format(struct database *database)
{
    if (database_run(database, "PRAGMA application_id", NULL, 0) != TRACE_APPLICATION_ID)
        die(STATUS_BAD_INPUT, "%s is not a cutrace trace. Make one with 'cutrace record PROGRAM'",
            database->store->path);
    int64_t version = database_run(database, "PRAGMA user_version", NULL, 0);
    if (version < 1 || version > TRACE_FORMAT_VERSION)
        die(STATUS_BAD_INPUT,
            "%s has format version %" PRId64 ", and this cutrace reads up to %d. Upgrade cutrace",
            database->store->path, version, TRACE_FORMAT_VERSION);
    return version;
}

// A variant from a newer toolkit is still explained like the variants that this build knows.
static const struct api *describe_api(struct trace *trace, const char *name, const char *symbol,
                                      enum api_domain domain)
{
    const struct api *known = api_find(symbol);
    if (known)
        return known;
    struct api api =
        api_unknown(trace_keep_text(trace, name), trace_keep_text(trace, symbol), domain);
    for (const struct api *sibling = api_table; sibling < api_table + api_count; sibling++) {
        if (!api_is(sibling, name) || (api.parameters && !sibling->parameters))
            continue;
        api.kind = sibling->kind;
        api.memory = sibling->memory;
        api.flags = sibling->flags;
        api.parameters = sibling->parameters;
        api.roles = sibling->roles;
        api.role_count = sibling->role_count;
        api.effect = sibling->effect;
        api.waits = sibling->waits;
        api.wait_count = sibling->wait_count;
        if (sibling->class == CLASS_QUERY || sibling->class == CLASS_INERT)
            api.class = CLASS_INERT;
    }
    return trace_keep(trace, &api, sizeof api);
}

// An earlier release did not record enough of the calls that it could not replay.
static const struct api *keep_unsupported(struct trace *trace, const struct api *known,
                                          const char *reason)
{
    struct api api = api_unknown(known->name, known->symbol, known->domain);
    api.reason = trace_keep_text(trace, reason);
    return trace_keep(trace, &api, sizeof api);
}

static const struct api *derive_api(struct trace *trace, const struct api *base, const char *name,
                                    const char *class)
{
    struct api api;
    if (strcmp(class, CLASS_OF_NCCL) == 0)
        api = api_of_nccl(base);
    else if (strcmp(class, CLASS_OF_COLLECTIVE) == 0)
        api = api_of_collective(trace_keep_text(trace, name));
    else
        return base;
    return trace_keep(trace, &api, sizeof api);
}

static void load_apis(struct trace *trace)
{
    sqlite3_stmt *query = database_query(
        &trace->database, "SELECT id, name, variant, domain, class, reason FROM apis", NULL, 0);
    for (int count = 1; database_next(&trace->database, query); count++) {
        if (count > MOST_APIS)
            trace_damaged(trace, "it names more APIs than", MOST_APIS);
        bool driver = strcmp(column_text(query, 3), "driver") == 0;
        const struct api *api = describe_api(trace, column_text(query, 1), column_text(query, 2),
                                             driver ? DOMAIN_DRIVER : DOMAIN_RUNTIME);
        if (api->flags & API_BATCH && strcmp(column_text(query, 4), "unsupported") == 0)
            api = keep_unsupported(trace, api, column_text(query, 5));
        api = derive_api(trace, api, column_text(query, 1), column_text(query, 4));
        map_set(&trace->apis, sqlite3_column_int64(query, 0), (uintptr_t)api);
    }
}

static void load_processes(struct trace *trace)
{
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT id, pid, parent_pid, command, driver_version, cupti_version, calls FROM processes",
        NULL, 0);
    while (database_next(&trace->database, query))
        PUSH(&trace->processes, (struct process){
                                    .id = sqlite3_column_int64(query, 0),
                                    .pid = sqlite3_column_int64(query, 1),
                                    .parent_pid = sqlite3_column_int64(query, 2),
                                    .command = trace_keep_text(trace, column_text(query, 3)),
                                    .driver_version = sqlite3_column_int(query, 4),
                                    .cupti_version = sqlite3_column_int(query, 5),
                                    .calls = sqlite3_column_int64(query, 6),
                                });
}

static void load_devices(struct trace *trace)
{
    const char *sql = trace_has_column(trace, "devices", "uuid")
                          ? "SELECT process, ordinal, name, memory, attributes, uuid FROM devices"
                          : "SELECT process, ordinal, name, memory, attributes, NULL FROM devices";
    sqlite3_stmt *query = database_query(&trace->database, sql, NULL, 0);
    while (database_next(&trace->database, query))
        PUSH(&trace->devices, (struct device){
                                  .process = sqlite3_column_int64(query, 0),
                                  .ordinal = sqlite3_column_int(query, 1),
                                  .name = trace_keep_text(trace, column_text(query, 2)),
                                  .memory = sqlite3_column_int64(query, 3),
                                  .attributes = trace_keep_text(trace, column_text(query, 4)),
                                  .uuid = trace_keep_text(trace, column_text(query, 5)),
                              });
}

static struct trace *load(struct trace *trace)
{
    trace->version = check_format(&trace->database);
    load_apis(trace);
    load_processes(trace);
    load_devices(trace);
    trace_load_cuts(trace);
    trace_load_communicators(trace);
    return trace;
}

struct trace *trace_open(const char *path)
{
    struct trace *trace = allocate(sizeof *trace);
    database_open(&trace->database, path);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    load(trace);
    const struct store *store = trace->database.store;
    int64_t started = trace_number(trace, "started");
    if (store->is_live && file_is_claimed(store->file) && is_a_time(started))
        trace->opening_time = now.tv_sec * SECOND + now.tv_nsec - started;
    return trace;
}

bool trace_is_over(struct trace *trace)
{
    return *trace_text(trace, "duration");
}

int64_t trace_opening_time(const struct trace *trace)
{
    return trace->opening_time;
}

struct trace *trace_borrow(const struct database *database)
{
    struct trace *trace = allocate(sizeof *trace);
    trace->database = (struct database){
        .connection = database->connection, .store = database->store, .writing = true};
    trace->is_borrowed = true;
    return load(trace);
}

// Freeing them in the map's order would take longer than parsing them did.
static void forget_arguments(struct trace *trace)
{
    EACH (arguments, &trace->parsed)
        cJSON_Delete(*arguments);
    trace->parsed.count = 0;
    trace->argument_bytes = 0;
    map_free(&trace->arguments, NULL);
}

void trace_trim(struct trace *trace)
{
    // Parsed JSON takes about ten times its text.
    if (trace->argument_bytes >= 2 << 20)
        forget_arguments(trace);
}

void *trace_cache(struct trace *trace, const struct cache_kind *kind)
{
    void *cache = map_get_pointer(&trace->caches, (uintptr_t)kind);
    if (!cache) {
        cache = allocate(kind->size);
        map_set_pointer(&trace->caches, (uintptr_t)kind, cache);
    }
    return cache;
}

void trace_close(struct trace *trace)
{
    struct map_entry cache;
    for (size_t position = 0; map_next(&trace->caches, &position, &cache);)
        ((const struct cache_kind *)cache.key)->release((void *)cache.value);
    map_free(&trace->caches, free);
    if (trace->is_borrowed)
        trace->database.connection = NULL;
    database_close(&trace->database);
    forget_arguments(trace);
    free(trace->parsed.items);
    struct map *maps[] = {&trace->apis,       &trace->threads, &trace->kernels, &trace->frames,
                          &trace->locations,  &trace->strings, &trace->altered, &trace->digests,
                          &trace->operations, &trace->kept};
    for (size_t i = 0; i < LENGTH(maps); i++)
        map_free(maps[i], NULL);
    EACH (memory, &trace->owned)
        free(*memory);
    free(trace->owned.items);
    free(trace->processes.items);
    free(trace->devices.items);
    free(trace->cuts.items);
    free(trace->communicators.items);
    ZSTD_freeDCtx(trace->decompressor);
    free(trace->chunk);
    free(trace);
}

const char *trace_path(const struct trace *trace)
{
    return trace->database.store->path;
}

const char *trace_missing_file(const struct trace *trace)
{
    return wal_missing(trace->database.store);
}

bool trace_is_live(const struct trace *trace)
{
    return trace->database.store->is_live || trace->database.store->wal;
}

const char *trace_text(struct trace *trace, const char *key)
{
    sqlite3_stmt *query = database_query(&trace->database, "SELECT value FROM meta WHERE key = ?",
                                         SQL_VALUES(sql_text(key)));
    if (!database_next(&trace->database, query))
        return "";
    const char *text = trace_keep_text(trace, column_text(query, 0));
    database_finish(&trace->database, query);
    return text;
}

int64_t trace_number(struct trace *trace, const char *key)
{
    return strtoll(trace_text(trace, key), NULL, 10);
}

const process_list *trace_processes(struct trace *trace)
{
    return &trace->processes;
}

const device_list *trace_devices(struct trace *trace)
{
    return &trace->devices;
}

const struct thread *trace_thread(struct trace *trace, int64_t id)
{
    struct thread *kept = map_get_pointer(&trace->threads, id);
    if (kept)
        return kept;
    struct thread thread = {.id = id, .name = ""};
    sqlite3_stmt *query = database_query(
        &trace->database, "SELECT process, tid, name, last_call FROM threads WHERE id = ?",
        SQL_VALUES(sql_integer(id)));
    if (database_next(&trace->database, query)) {
        thread.process = sqlite3_column_int64(query, 0);
        thread.tid = sqlite3_column_int64(query, 1);
        thread.name = trace_keep_text(trace, column_text(query, 2));
        thread.last_call = sqlite3_column_int64(query, 3);
        database_finish(&trace->database, query);
    }
    kept = trace_keep(trace, &thread, sizeof thread);
    map_set_pointer(&trace->threads, id, kept);
    return kept;
}

id_list trace_threads(struct trace *trace, int64_t process)
{
    id_list ids = {0};
    sqlite3_stmt *query =
        database_query(&trace->database,
                       "SELECT id FROM threads WHERE NOT ?1 OR process = ?1 ORDER BY process, id",
                       SQL_VALUES(sql_integer(process)));
    while (database_next(&trace->database, query))
        PUSH(&ids, sqlite3_column_int64(query, 0));
    return ids;
}

string_list trace_warnings(struct trace *trace)
{
    return trace_collect_text(
        trace,
        database_query(&trace->database, "SELECT message FROM warnings ORDER BY id", NULL, 0));
}

run_label_list trace_labels(struct trace *trace)
{
    run_label_list labels = {0};
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT substr(key, 7), value FROM meta WHERE key GLOB 'label *' ORDER BY key", NULL, 0);
    while (database_next(&trace->database, query))
        PUSH(&labels, (struct run_label){trace_keep_text(trace, column_text(query, 0)),
                                         trace_keep_text(trace, column_text(query, 1))});
    return labels;
}

int64_t trace_last_call(struct trace *trace)
{
    return database_run(&trace->database, "SELECT max(id) FROM call_log", NULL, 0);
}

int64_t trace_thread_count(struct trace *trace)
{
    return database_run(&trace->database, "SELECT count(*) FROM threads", NULL, 0);
}

struct trace_totals trace_totals(struct trace *trace)
{
    struct database *database = &trace->database;
    return (struct trace_totals){
        .calls = database_run(database, "SELECT max(total(calls), 0) FROM processes", NULL, 0),
        .all_calls = database_run(database, "SELECT max(total(calls), 0) FROM apis", NULL, 0),
        .last_call = trace_last_call(trace),
        .threads = trace_thread_count(trace),
        .kernels = database_run(database, "SELECT count(*) FROM kernels", NULL, 0),
        .stored_bytes = database_run(database, "SELECT total(size) FROM chunks", NULL, 0),
    };
}
