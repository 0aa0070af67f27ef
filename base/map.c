#include "base/map.h"

#include <stdlib.h>

#include "base/fatal.h"

static size_t home(const struct map *map, uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    return (key >> 32) & (map->capacity - 1);
}

static struct map_entry *slot(const struct map *map, uint64_t key)
{
    size_t index = home(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = allocate(map->capacity * sizeof *map->entries);
    struct map_entry entry;
    for (size_t position = 0; map_next(&old, &position, &entry);)
        *slot(map, entry.key) = entry;
    free(old.entries);
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot(map, key)->value : 0;
}

void map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (!value) {
        map_remove(map, key);
        return;
    }
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = slot(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = slot(map, key) - map->entries;
    // Entries that were pushed past the hole move back into it, so that probing still finds them.
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t distance = (next - home(map, map->entries[next].key)) & mask;
        if (distance >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)map_get(map, key);
}

void map_set_pointer(struct map *map, uint64_t key, void *value)
{
    map_set(map, key, (uintptr_t)value);
}

bool map_next(const struct map *map, size_t *position, struct map_entry *entry)
{
    while (*position < map->capacity) {
        *entry = map->entries[(*position)++];
        if (entry->value)
            return true;
    }
    return false;
}

void map_free(struct map *map, void (*release)(void *))
{
    struct map_entry entry;
    for (size_t position = 0; release && map_next(map, &position, &entry);)
        release((void *)entry.value);
    free(map->entries);
    *map = (struct map){0};
}
