#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "schema/trace/private.h"

static payload_list read_payloads(struct trace *trace, int64_t call, bool at_call)
{
    payload_list payloads = {0};
    sqlite3_stmt *query = database_query(
        &trace->database,
        "SELECT role, address, size, digest FROM payloads WHERE call = ? ORDER BY id",
        SQL_VALUES(sql_integer(call)));
    while (database_next(&trace->database, query)) {
        struct payload payload = {.call = call,
                                  .address = sqlite3_column_int64(query, 1),
                                  .size = sqlite3_column_int64(query, 2),
                                  .digest = column_digest(query, 3)};
        while (strcmp(payload_role_name(payload.role), column_text(query, 0)) != 0) {
            if (++payload.role == PAYLOAD_ROLES)
                trace_damaged(trace, "an unknown kind of payload in call", call);
        }
        if ((payload.role == PAYLOAD_AT_CALL) == at_call)
            PUSH(&payloads, payload);
    }
    return payloads;
}

payload_list trace_payloads(struct trace *trace, int64_t call)
{
    return read_payloads(trace, call, false);
}

bool trace_payload(struct trace *trace, int64_t call, enum payload_role role,
                   struct payload *payload)
{
    payload_list payloads = read_payloads(trace, call, role == PAYLOAD_AT_CALL);
    size_t index = 0;
    while (index < payloads.count && payloads.items[index].role != role)
        index++;
    *payload = index < payloads.count ? payloads.items[index] : (struct payload){0};
    free(payloads.items);
    return index < payloads.count;
}

int64_t trace_next_payload(struct trace *trace, int64_t after)
{
    return database_run(&trace->database, "SELECT min(call) FROM payloads WHERE call > ?",
                        SQL_VALUES(sql_integer(after)));
}

// Returns the chunk's bytes, which last until the next step of the query or the next call of this.
static const char *unpack(struct trace *trace, sqlite3_stmt *query, int64_t call, size_t *size)
{
    int64_t id = sqlite3_column_int64(query, 0);
    const char *bytes = sqlite3_column_blob(query, 3);
    *size = sqlite3_column_bytes(query, 3);
    if (strcmp(column_text(query, 2), "raw") != 0) {
        if (!trace->chunk) {
            trace->chunk = allocate(CHUNK_SIZE);
            trace->decompressor = ZSTD_createDCtx();
        }
        *size = ZSTD_decompressDCtx(trace->decompressor, trace->chunk, CHUNK_SIZE, bytes, *size);
        bytes = trace->chunk;
    }
    if (!bytes || *size > CHUNK_SIZE)
        trace_damaged(trace, "unreadable data in chunk", id);
    if (!digest_equal(digest_bytes(bytes, *size), column_digest(query, 1)) &&
        !map_get(&trace->altered, id)) {
        map_set(&trace->altered, id, 1);
        warn("the data of call %" PRId64 " was changed after it was recorded; using it as it is",
             call);
    }
    return bytes;
}

size_t trace_read_payload(struct trace *trace, const struct payload *payload, uint64_t offset,
                          void *bytes, size_t size)
{
    size_t done = 0;
    size = offset < payload->size ? smaller(size, payload->size - offset) : 0;
    while (done < size) {
        uint64_t position = offset + done;
        sqlite3_stmt *query =
            database_query(&trace->database,
                           "SELECT id, hash, codec, data FROM blobs JOIN chunks ON id = chunk "
                           "WHERE digest = ? AND part = ?",
                           SQL_VALUES(sql_blob(&payload->digest, sizeof payload->digest),
                                      sql_integer(position / CHUNK_SIZE)));
        if (!database_next(&trace->database, query))
            break;
        size_t length;
        const char *chunk = unpack(trace, query, payload->call, &length);
        size_t skipped = smaller(position % CHUNK_SIZE, length);
        length = smaller(length - skipped, size - done);
        memcpy((char *)bytes + done, chunk + skipped, length);
        database_finish(&trace->database, query);
        if (!length)
            break;
        done += length;
    }
    return done;
}

uint64_t trace_stored_size(struct trace *trace, const struct payload *payload)
{
    uint64_t parts = database_run(&trace->database, "SELECT count(*) FROM blobs WHERE digest = ?",
                                  SQL_VALUES(sql_blob(&payload->digest, sizeof payload->digest)));
    return smaller(payload->size, parts * CHUNK_SIZE);
}

bool trace_has_digest(struct trace *trace, struct digest digest)
{
    if (!trace->digests.count) {
        sqlite3_stmt *query =
            database_query(&trace->database, "SELECT digest FROM payloads", NULL, 0);
        while (database_next(&trace->database, query))
            map_set(&trace->digests, column_digest(query, 0).low, true);
    }
    return map_get(&trace->digests, digest.low);
}
