#include "schema/trace/writer.h"

#include <fcntl.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/vector.h"
#include "schema/trace/writing.h"

enum {
    CALL_COLUMNS = 14,
    FEWEST_CACHED_PAGES = 32,
    MOST_CACHED_PAGES = 2048,
    CHUNKS_PER_CACHED_PAGE = 256,
};

static void build_insert(struct text *sql, size_t rows)
{
    text_add(sql, "INSERT %s INTO call_log VALUES ", rows == 1 ? "OR REPLACE" : "");
    for (size_t row = 0; row < rows; row++)
        text_add(sql, "%s(?,?,?,?,?,?,?,?,?,?,?,?,?,?)", row ? "," : "");
}

// With a small cache, pages are still in the processor's when they are written out. But each chunk
// goes to a random page of two indexes, so with many small ones those must fit too.
static void size_cache(struct writer *writer)
{
    uint64_t pages = FEWEST_CACHED_PAGES + writer->chunks.small_count / CHUNKS_PER_CACHED_PAGE;
    char *sql = format_string("PRAGMA cache_size = %" PRIu64, smaller(pages, MOST_CACHED_PAGES));
    database_script(&writer->database, sql);
    free(sql);
}

struct writer *writer_create(const char *path)
{
    struct writer *writer = allocate(sizeof *writer);
    writer->next_call = 1;
    writer->chunks.database = writer->sweep.database = &writer->database;
    build_insert(&writer->insert_one, 1);
    build_insert(&writer->insert_batch, BATCH);
    live_writer_create(&writer->live, path);
    database_connect(&writer->database, writer->live.store);
    database_create_tables(&writer->database, PAGE_BYTES, sizeof(struct stamp));
    size_cache(writer);
    return writer;
}

const char *writer_error(const struct writer *writer)
{
    return writer->database.error;
}

static void take_file_error(struct writer *writer)
{
    if (writer->live.store->error && !writer->database.error)
        writer->database.error = duplicate(writer->live.store->error);
}

bool writer_lost_name(const struct writer *writer)
{
    return writer->live.store->lost_name;
}

int writer_share_claim(const struct writer *writer)
{
    return fcntl(writer->live.files.trace, F_DUPFD_CLOEXEC, 0);
}

void writer_start_watchdog(struct writer *writer, const char *scratch_path)
{
    writer->live.files.scratch_path = scratch_path;
    writer->live.watchdog = watchdog_start(&writer->live.files);
}

uint64_t writer_limit_side_file(struct writer *writer, uint64_t max_size)
{
    return writer->live.log_limit = smaller(writer->live.log_limit, max_size / 16);
}

uint64_t writer_size(struct writer *writer)
{
    return page_offset(database_run(&writer->database, "PRAGMA page_count", NULL, 0) -
                       database_run(&writer->database, "PRAGMA freelist_count", NULL, 0));
}

static const char *domain_name(const struct api *api)
{
    return api->domain == DOMAIN_DRIVER ? "driver" : "runtime";
}

static struct api_use *use_api(struct writer *writer, const struct api *api)
{
    struct api_use *use = map_get_pointer(&writer->apis, (uintptr_t)api);
    if (use)
        return use;
    struct text parameters = {0};
    for (uint32_t i = 0; api->parameters && i < api->parameters->count; i++) {
        const struct api_field *field = &api->parameters->fields[i];
        text_add(&parameters, "%s%s%s", i ? ", " : "", field->flags & FIELD_OUT ? "out " : "",
                 field->name);
    }
    use = allocate(sizeof *use);
    use->id = database_insert(
        &writer->database, "INSERT INTO apis VALUES (NULL, ?, ?, ?, ?, nullif(?, ''), ?, 0)",
        SQL_VALUES(sql_text(api->name), sql_text(api->symbol), sql_text(domain_name(api)),
                   sql_text(api->flags & API_OF_NCCL      ? CLASS_OF_NCCL
                            : api->flags & API_COLLECTIVE ? CLASS_OF_COLLECTIVE
                                                          : api_class_name(api->class)),
                   sql_text(api->reason), sql_text(parameters.data)));
    map_set_pointer(&writer->apis, (uintptr_t)api, use);
    text_free(&parameters);
    return use;
}

static void name_result(struct writer *writer, const struct call *call)
{
    uint64_t key = 2 * (uint64_t)call->code + call->api->domain;
    if (map_get(&writer->results, key))
        return;
    map_set(&writer->results, key, 1);
    database_run(&writer->database, "INSERT INTO results VALUES (?, ?, ?)",
                 SQL_VALUES(sql_text(domain_name(call->api)), sql_integer(call->code),
                            sql_text(api_result_name(call->api->domain, call->code))));
}

static void insert_calls(struct writer *writer, const struct text *sql, const struct call *calls,
                         size_t count)
{
    struct sql_value values[BATCH][CALL_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        const struct call *call = &calls[i];
        const struct sql_value row[CALL_COLUMNS] = {
            // A full batch follows the last row, and SQLite appends faster when it picks the ids.
            sql_optional(count == BATCH ? 0 : call->id),
            sql_optional(call->parent),
            sql_integer(call->span),
            sql_integer(call->process),
            sql_integer(call->thread),
            sql_integer(use_api(writer, call->api)->id),
            sql_optional(call->arguments),
            sql_optional(call->stack),
            sql_optional(call->kernel),
            sql_optional(call->context),
            call->returned ? sql_integer(call->code) : sql_optional(0),
            sql_integer(call->start),
            call->returned ? sql_integer(call->duration) : sql_optional(0),
            sql_integer(api_is_landmark(call->api)),
        };
        memcpy(values[i], row, sizeof row);
    }
    database_run(&writer->database, sql->data, values[0], count * CALL_COLUMNS);
}

void writer_flush_calls(struct writer *writer)
{
    if (writer->batched == BATCH) {
        insert_calls(writer, &writer->insert_batch, writer->batch, BATCH);
    } else {
        for (size_t i = 0; i < writer->batched; i++)
            insert_calls(writer, &writer->insert_one, &writer->batch[i], 1);
    }
    writer->batched = 0;
}

void writer_put_call(struct writer *writer, struct call *call)
{
    if (call->code)
        name_result(writer, call);
    if (!call->id) {
        if (writer->batched == BATCH)
            writer_flush_calls(writer);
        call->id = writer->next_call++;
        writer->batched++;
        use_api(writer, call->api)->new_calls++;
    }
    int64_t position = call->id - (writer->next_call - (int64_t)writer->batched);
    if (position >= 0)
        writer->batch[position] = *call;
    else
        insert_calls(writer, &writer->insert_one, call, 1);
}

int64_t writer_next_call(const struct writer *writer)
{
    return writer->next_call;
}

bool writer_prepare_commit(struct writer *writer)
{
    if (writer_error(writer))
        return true;
    if (file_has_reader(writer->live.store->file))
        return false;
    // What can be written beforehand need not hold queries off.
    sqlite3_db_cacheflush(writer->database.connection);
    live_writer_flush(&writer->live);
    take_file_error(writer);
    return live_writer_lock(&writer->live);
}

void writer_commit(struct writer *writer, const struct call *in_flight, size_t count)
{
    struct database *database = &writer->database;
    writer_flush_calls(writer);
    for (size_t i = 0; i < count; i++) {
        struct call call = in_flight[i];
        call.id = writer->next_call + (int64_t)i;
        insert_calls(writer, &writer->insert_one, &call, 1);
    }
    struct map_entry entry;
    for (size_t position = 0; map_next(&writer->apis, &position, &entry);) {
        struct api_use *use = (struct api_use *)entry.value;
        if (use->new_calls)
            database_run(database, "UPDATE apis SET calls = calls + ? WHERE id = ?",
                         SQL_VALUES(sql_integer(use->new_calls), sql_integer(use->id)));
        use->new_calls = 0;
    }
    database_script(database, "COMMIT; BEGIN");
    if (database->error)
        store_fail(writer->live.store, duplicate(database->error));
    live_writer_commit(&writer->live);
    take_file_error(writer);
    if (count)
        database_run(database, "DELETE FROM call_log WHERE id >= ?",
                     SQL_VALUES(sql_integer(writer->next_call)));
}

void writer_finish(struct writer *writer)
{
    writer_commit(writer, NULL, 0);
    live_writer_seal(&writer->live);
    take_file_error(writer);
}

void writer_close(struct writer *writer)
{
    database_close(&writer->database);
    live_writer_close(&writer->live);
    map_free(&writer->apis, free);
    map_free(&writer->results, NULL);
    text_free(&writer->insert_one);
    text_free(&writer->insert_batch);
    chunks_free(&writer->chunks);
    sweep_free(&writer->sweep);
    free(writer);
}

int64_t writer_add_chunk(struct writer *writer, struct digest hash, const void *bytes, size_t size)
{
    uint64_t pages = writer->chunks.small_count / CHUNKS_PER_CACHED_PAGE;
    int64_t id = chunks_add(&writer->chunks, hash, bytes, size);
    if (writer->chunks.small_count / CHUNKS_PER_CACHED_PAGE != pages)
        size_cache(writer);
    sweep_hold(&writer->sweep, id);
    return id;
}

void writer_add_payload(struct writer *writer, const struct payload *payload, const int64_t *chunks,
                        size_t count)
{
    chunks_add_payload(&writer->chunks, payload, chunks, count);
    sweep_release(&writer->sweep, chunks, count);
}

void writer_add_piece(struct writer *writer, const struct piece *piece, const int64_t *chunks,
                      size_t count)
{
    if (piece)
        chunks_add_piece(&writer->chunks, piece, chunks, count);
    sweep_release(&writer->sweep, chunks, count);
}
