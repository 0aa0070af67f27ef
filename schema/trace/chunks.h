// Stores data: equal chunks once, and compressed where that pays. For the files of schema/ alone.
#pragma once

#include <zstd.h>

#include "schema/trace/contents.h"
#include "schema/trace/database.h"

// A struct with the first field set is a new one.
struct chunks {
    struct database *database;
    uint64_t small_count; // of chunks that are smaller than a page
    ZSTD_CCtx *compressor;
    char compressed[CHUNK_SIZE];
};

void chunks_free(struct chunks *chunks);

// Returns the id of the chunk with that hash, storing it first unless `bytes` is NULL.
int64_t chunks_add(struct chunks *chunks, struct digest hash, const void *bytes, size_t size);

// These file the chunks under a digest, up to the first that is 0.
void chunks_add_payload(struct chunks *chunks, const struct payload *payload, const int64_t *ids,
                        size_t count);
void chunks_add_piece(struct chunks *chunks, const struct piece *piece, const int64_t *ids,
                      size_t count);
