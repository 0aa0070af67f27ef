#include "schema/trace/writer.h"

#include <fcntl.h>
#include <string.h>
#include <zstd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/vector.h"
#include "schema/trace/database.h"
#include "schema/trace/storage/live_writer.h"

enum {
    BATCH = 64, // calls per INSERT: a statement costs more than a row
    CALL_COLUMNS = 14,
    SMALLEST_COMPRESSED = 4096,
    SAMPLE = 4096,
    SMALLEST_SAMPLED = 4 * SAMPLE,
    FEWEST_CACHED_PAGES = 32,
    MOST_CACHED_PAGES = 2048,
    CHUNKS_PER_CACHED_PAGE = 256,
};

struct api_use {
    int64_t id;
    int64_t calls;
    int64_t calls_stored;
};

struct writer {
    struct live_writer live;
    struct database database;
    struct map apis;    // struct api * to struct api_use *
    struct map results; // the codes that have a name in the trace
    struct call batch[BATCH];
    size_t batched;
    int64_t next_call;
    uint64_t small_chunks;
    struct text insert_one, insert_batch;
    ZSTD_CCtx *compressor;
    char compressed[CHUNK_SIZE];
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
    uint64_t pages = FEWEST_CACHED_PAGES + writer->small_chunks / CHUNKS_PER_CACHED_PAGE;
    char *sql = format_string("PRAGMA cache_size = %" PRIu64, smaller(pages, MOST_CACHED_PAGES));
    database_script(&writer->database, sql);
    free(sql);
}

struct writer *writer_create(const char *path)
{
    struct writer *writer = allocate(sizeof *writer);
    writer->next_call = 1;
    writer->compressor = ZSTD_createCCtx();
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
    return page_offset(database_run(&writer->database, "PRAGMA page_count", NULL, 0));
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
                   sql_text(api_class_name(api->class)), sql_text(api->reason),
                   sql_text(parameters.data)));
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

static void flush_calls(struct writer *writer)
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
            flush_calls(writer);
        call->id = writer->next_call++;
        writer->batched++;
        use_api(writer, call->api)->calls++;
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
    flush_calls(writer);
    for (size_t i = 0; i < count; i++) {
        struct call call = in_flight[i];
        call.id = writer->next_call + (int64_t)i;
        insert_calls(writer, &writer->insert_one, &call, 1);
    }
    struct map_entry entry;
    for (size_t position = 0; map_next(&writer->apis, &position, &entry);) {
        struct api_use *use = (struct api_use *)entry.value;
        if (use->calls != use->calls_stored)
            database_run(database, "UPDATE apis SET calls = ? WHERE id = ?",
                         SQL_VALUES(sql_integer(use->calls), sql_integer(use->id)));
        use->calls_stored = use->calls;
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
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}

static void set_meta(struct writer *writer, const char *key, struct sql_value value)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO meta VALUES (?, ?)",
                 SQL_VALUES(sql_text(key), value));
}

void writer_set_text(struct writer *writer, const char *key, const char *value)
{
    set_meta(writer, key, sql_text(value));
}

void writer_set_number(struct writer *writer, const char *key, int64_t value)
{
    set_meta(writer, key, sql_integer(value));
}

void writer_add_warning(struct writer *writer, int64_t process, const char *message)
{
    database_run(&writer->database, "INSERT OR IGNORE INTO warnings VALUES (NULL, ?, ?)",
                 SQL_VALUES(sql_optional(process), sql_text(message)));
}

void writer_put_process(struct writer *writer, struct process *process)
{
    process->id = database_insert(
        &writer->database, "INSERT OR REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_optional(process->id), sql_integer(process->pid),
                   sql_integer(process->parent_pid), sql_text(process->command),
                   sql_integer(process->driver_version), sql_integer(process->cupti_version),
                   sql_integer(process->calls)));
}

void writer_put_thread(struct writer *writer, struct thread *thread)
{
    thread->id = database_insert(
        &writer->database, "INSERT OR REPLACE INTO threads VALUES (?, ?, ?, ?, ?)",
        SQL_VALUES(sql_optional(thread->id), sql_integer(thread->process), sql_integer(thread->tid),
                   sql_text(thread->name), sql_integer(thread->last_call)));
}

void writer_add_device(struct writer *writer, const struct device *device)
{
    database_run(&writer->database, "INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(device->process), sql_integer(device->ordinal),
                            sql_text(device->name), sql_integer(device->memory),
                            sql_text(device->attributes)));
}

int64_t writer_add_arguments(struct writer *writer, const char *json, uint64_t bytes,
                             const char *direction)
{
    struct sql_value size = direction ? sql_integer(smaller(bytes, INT64_MAX)) : sql_optional(0);
    return database_insert(&writer->database, "INSERT INTO arguments VALUES (NULL, ?, ?, ?)",
                           SQL_VALUES(sql_text(json), size, sql_text(direction)));
}

int64_t writer_add_kernel(struct writer *writer, const char *symbol, const char *name)
{
    return database_insert(&writer->database, "INSERT INTO kernels VALUES (NULL, ?, ?)",
                           SQL_VALUES(sql_text(symbol), sql_text(name)));
}

int64_t writer_add_frame(struct writer *writer, const struct frame *frame)
{
    return database_insert(
        &writer->database, "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_text(frame->function), sql_text(frame->path ? path_base(frame->path) : NULL),
                   sql_text(frame->path), sql_optional(frame->line), sql_text(frame->module),
                   sql_optional(frame->offset), sql_text(frame->source)));
}

int64_t writer_add_stack(struct writer *writer, const int64_t *frames, size_t count,
                         int64_t location)
{
    int64_t stack = database_insert(&writer->database, "INSERT INTO stacks VALUES (NULL, ?)",
                                    SQL_VALUES(sql_optional(location)));
    for (size_t depth = 0; depth < count; depth++)
        database_run(
            &writer->database, "INSERT INTO stack_frames VALUES (?, ?, ?)",
            SQL_VALUES(sql_integer(stack), sql_integer(depth), sql_integer(frames[depth])));
    return stack;
}

void writer_add_operation(struct writer *writer, int64_t stack, struct operation operation)
{
    database_run(
        &writer->database, "INSERT INTO operators VALUES (?, nullif(?, ''), ?)",
        SQL_VALUES(sql_integer(stack), sql_text(operation.name), sql_integer(operation.backward)));
}

void writer_add_fact(struct writer *writer, int64_t call, const char *name, uint64_t value)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO facts VALUES (?, ?, ?)",
                 SQL_VALUES(sql_integer(call), sql_text(name), sql_integer(value)));
}

void writer_add_log(struct writer *writer, int64_t call, const char *message)
{
    database_run(&writer->database, "INSERT INTO logs VALUES (NULL, ?, ?)",
                 SQL_VALUES(sql_integer(call), sql_text(message)));
}

void writer_add_wait(struct writer *writer, int64_t before, int64_t host_call)
{
    database_run(&writer->database, "INSERT OR IGNORE INTO waits VALUES (?, ?)",
                 SQL_VALUES(sql_integer(before), sql_integer(host_call)));
}

int64_t writer_add_range(struct writer *writer, const struct nvtx_range *range)
{
    struct sql_value duration = range->kind == RANGE_KIND_MARK ? sql_integer(0) : sql_optional(0);
    return database_insert(
        &writer->database, "INSERT INTO ranges VALUES (NULL, ?, ?, ?, nullif(?, ''), ?, ?, ?)",
        SQL_VALUES(sql_integer(range->process), sql_integer(range->tid),
                   sql_text(range_kind_name(range->kind)), sql_text(range->domain),
                   sql_text(range->name), sql_integer(range->start), duration));
}

void writer_end_range(struct writer *writer, int64_t range, int64_t time)
{
    database_run(&writer->database, "UPDATE ranges SET duration = ? - start WHERE id = ?",
                 SQL_VALUES(sql_integer(time), sql_integer(range)));
}

void writer_add_work(struct writer *writer, const struct gpu_work *work)
{
    database_run(&writer->database, "INSERT INTO gpu_work VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(work->process), sql_optional(work->call),
                            sql_text(work_kind_name(work->kind)), sql_optional(work->kernel),
                            sql_optional(work->bytes), sql_integer(work->device),
                            sql_integer(work->stream), sql_integer(work->start),
                            sql_integer(work->duration)));
}

int64_t writer_add_object(struct writer *writer, const struct object *object)
{
    struct sql_value size =
        object_kind_is_memory(object->kind) ? sql_integer(object->size) : sql_optional(0);
    return database_insert(
        &writer->database, "INSERT INTO objects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        SQL_VALUES(sql_integer(object->process), sql_text(object_kind_name(object->kind)),
                   sql_integer(object->value), size, sql_text(object->name),
                   sql_optional(object->symbol), sql_optional(object->owner),
                   sql_optional(object->context), sql_integer(object->created)));
}

void writer_end_object(struct writer *writer, int64_t object, int64_t call)
{
    database_run(&writer->database, "UPDATE objects SET destroyed = ? WHERE id = ?",
                 SQL_VALUES(sql_integer(call), sql_integer(object)));
}

int64_t writer_add_block(struct writer *writer, const struct block *block)
{
    struct text sizes = {0};
    struct text strides = {0};
    if (block->type)
        shape_add_list(&sizes, block->shape.sizes, block->shape.rank);
    if (block->type && !shape_is_packed(&block->shape))
        shape_add_list(&strides, block->shape.strides, block->shape.rank);
    int64_t id = database_insert(
        &writer->database,
        "INSERT INTO block_log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
        SQL_VALUES(sql_integer(block->process), sql_integer(block->allocation),
                   sql_integer(block->address), sql_integer(block->size),
                   sql_integer(block->device), sql_integer(block->stream),
                   sql_text(block->type ? block->type->name : NULL), sql_text(sizes.data),
                   sql_text(strides.data), sql_integer(block->made_after),
                   sql_optional(block->made_at)));
    text_free(&sizes);
    text_free(&strides);
    return id;
}

void writer_end_block(struct writer *writer, int64_t block, int64_t call, int64_t stack)
{
    database_run(&writer->database,
                 "UPDATE block_log SET freed_after = ?, freed_at = ? WHERE id = ?",
                 SQL_VALUES(sql_integer(call), sql_optional(stack), sql_integer(block)));
}

// Returns the compressed size, or 0 if compressing would not save a quarter.
static size_t compress(struct writer *writer, const void *bytes, size_t size)
{
    size_t result =
        ZSTD_compressCCtx(writer->compressor, writer->compressed, size - size / 4, bytes, size, -1);
    return ZSTD_isError(result) ? 0 : result;
}

int64_t writer_add_chunk(struct writer *writer, struct digest hash, const void *bytes, size_t size)
{
    int64_t id = database_run(&writer->database, "SELECT id FROM chunks WHERE hash = ?",
                              SQL_VALUES(sql_blob(&hash, sizeof hash)));
    if (id || !bytes)
        return id;
    // Weights and packed fatbins do not compress, and a sample tells so at a fraction of the cost.
    bool promising = size >= SMALLEST_COMPRESSED &&
                     (size < SMALLEST_SAMPLED ||
                      compress(writer, (const char *)bytes + (size - SAMPLE) / 2, SAMPLE));
    if (size < PAGE_BYTES && ++writer->small_chunks % CHUNKS_PER_CACHED_PAGE == 0)
        size_cache(writer);
    size_t compressed = promising ? compress(writer, bytes, size) : 0;
    struct sql_value data =
        compressed ? sql_blob(writer->compressed, compressed) : sql_blob(bytes, size);
    return database_insert(&writer->database, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
                           SQL_VALUES(sql_blob(&hash, sizeof hash), sql_integer(size),
                                      sql_text(compressed ? "zstd" : "raw"), data));
}

void writer_add_payload(struct writer *writer, const struct payload *payload, const int64_t *chunks,
                        size_t count)
{
    struct database *database = &writer->database;
    struct sql_value digest = sql_blob(&payload->digest, sizeof payload->digest);
    database_run(database, "INSERT INTO payloads VALUES (NULL, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(payload->call), sql_text(payload_role_name(payload->role)),
                            sql_integer(payload->address), sql_integer(payload->size), digest));
    if (count > 1 &&
        database_run(database, "SELECT 1 FROM blobs WHERE digest = ?", SQL_VALUES(digest)))
        return;
    for (size_t part = 0; part < count && chunks[part]; part++)
        database_run(database, "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)",
                     SQL_VALUES(digest, sql_integer(part), sql_integer(chunks[part])));
}
