#include "schema/trace/chunks.h"

#include "schema/trace/storage/page.h"

enum { SMALLEST_COMPRESSED = 4096, SAMPLE = 4096, SMALLEST_SAMPLED = 4 * SAMPLE };

void chunks_free(struct chunks *chunks)
{
    ZSTD_freeCCtx(chunks->compressor);
}

// Returns the compressed size, or 0 if compressing would not save a quarter.
static size_t compress(struct chunks *chunks, const void *bytes, size_t size)
{
    chunks->compressor = chunks->compressor ? chunks->compressor : ZSTD_createCCtx();
    size_t result =
        ZSTD_compressCCtx(chunks->compressor, chunks->compressed, size - size / 4, bytes, size, -1);
    return ZSTD_isError(result) ? 0 : result;
}

int64_t chunks_add(struct chunks *chunks, struct digest hash, const void *bytes, size_t size)
{
    int64_t id = database_run(chunks->database, "SELECT id FROM chunks WHERE hash = ?",
                              SQL_VALUES(sql_blob(&hash, sizeof hash)));
    if (id || !bytes)
        return id;
    // Weights and packed fatbins do not compress, and a sample tells so at a fraction of the cost.
    bool promising = size >= SMALLEST_COMPRESSED &&
                     (size < SMALLEST_SAMPLED ||
                      compress(chunks, (const char *)bytes + (size - SAMPLE) / 2, SAMPLE));
    chunks->small_count += size < PAGE_BYTES;
    size_t compressed = promising ? compress(chunks, bytes, size) : 0;
    struct sql_value data =
        compressed ? sql_blob(chunks->compressed, compressed) : sql_blob(bytes, size);
    return database_insert(chunks->database, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
                           SQL_VALUES(sql_blob(&hash, sizeof hash), sql_integer(size),
                                      sql_text(compressed ? "zstd" : "raw"), data));
}

static void add_blob(struct database *database, struct sql_value digest, const int64_t *ids,
                     size_t count)
{
    if (count > 1 && database_run(database, "SELECT 1 FROM blobs WHERE digest = ? AND part = ?",
                                  SQL_VALUES(digest, sql_integer(count - 1))))
        return;
    for (size_t part = 0; part < count && ids[part]; part++)
        database_run(database, "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)",
                     SQL_VALUES(digest, sql_integer(part), sql_integer(ids[part])));
}

void chunks_add_payload(struct chunks *chunks, const struct payload *payload, const int64_t *ids,
                        size_t count)
{
    struct sql_value digest = sql_blob(&payload->digest, sizeof payload->digest);
    database_run(chunks->database, "INSERT INTO payloads VALUES (NULL, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(payload->call), sql_text(payload_role_name(payload->role)),
                            sql_integer(payload->address), sql_integer(payload->size), digest));
    add_blob(chunks->database, digest, ids, count);
}

void chunks_add_piece(struct chunks *chunks, const struct piece *piece, const int64_t *ids,
                      size_t count)
{
    struct sql_value digest = sql_blob(&piece->digest, sizeof piece->digest);
    database_run(chunks->database,
                 "INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?)",
                 SQL_VALUES(sql_integer(piece->process), sql_integer(piece->before),
                            sql_integer(piece->object), sql_integer(piece->context),
                            sql_integer(piece->buffer), sql_integer(piece->address),
                            sql_integer(piece->size), sql_optional(piece->width),
                            sql_optional(piece->height), sql_text(piece->name), digest));
    add_blob(chunks->database, digest, ids, count);
}
