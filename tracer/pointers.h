// Tells pointers to CUDA memory among data. Data that is kept only as a hash, and holds pointers,
// gets a second hash without them, by which runs at other addresses can be compared.
#pragma once

#include <stdatomic.h>

#include "base/digest.h"

// The driver reserves addresses in units of 32 MiB. The table holds those that were ever used.
struct pointers {
    atomic_uint_least64_t units[1 << 16];
};

void pointers_note_allocation(struct pointers *pointers, uint64_t address, uint64_t size);

// For at most a chunk, which may lie in `scratch`. Returns 0 if it holds no pointer.
uint64_t pointers_hash_without(const struct pointers *pointers, char *scratch, const void *bytes,
                               size_t size);
