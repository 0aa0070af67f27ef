// Hashes of host data. Data is cut into chunks, and its digest is a chain of their hashes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CHUNK_SIZE = 256 * 1024 };

struct digest {
    uint64_t low, high;
};

struct digest digest_bytes(const void *bytes, size_t size);

// Adds a chunk's hash to a digest that started as zeros.
void digest_extend(struct digest *digest, struct digest chunk);

bool digest_equal(struct digest a, struct digest b);

// A short hash, for tables in memory.
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t hash_word(uint64_t word, uint64_t seed)
{
    return hash_bytes(&word, sizeof word, seed);
}
