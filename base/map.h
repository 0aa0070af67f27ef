// A hash table from 64-bit keys to non-zero 64-bit values. A zeroed struct is an empty one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value; // 0 in a free slot
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

// Returns 0 for a missing key.
uint64_t map_get(const struct map *map, uint64_t key);
void map_set(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);

void *map_get_pointer(const struct map *map, uint64_t key);
void map_set_pointer(struct map *map, uint64_t key, void *value);

// Visits every entry, starting from *position = 0. The map must not change meanwhile.
bool map_next(const struct map *map, size_t *position, struct map_entry *entry);

// Empties the map, and passes each value to `release` unless that is NULL.
void map_free(struct map *map, void (*release)(void *));
