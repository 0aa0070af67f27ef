// The pages of an SQLite file whose contents mean nothing: the leaves of its freelist.
#pragma once

#include <stddef.h>

#include "schema/trace/storage/store.h"

// A zeroed struct is an empty set.
struct free_pages {
    uint64_t *bits;
    uint32_t pages; // that the bits cover
    uint32_t count;
};

// Reads them through the store. The set is empty after an error of that.
struct free_pages free_pages_read(struct store *store);
bool free_pages_have(const struct free_pages *set, uint32_t number);
void free_pages_remove(struct free_pages *set, uint32_t number);
void free_pages_free(struct free_pages *set);
