#include "schema/trace/storage/free_pages.h"

#include <endian.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/storage/page.h"

enum { HEADER_FIRST_TRUNK = 32, MOST_LEAVES = PAGE_BYTES / sizeof(uint32_t) - 2 };

// Its numbers are big-endian, and count pages from 1.
struct trunk {
    uint32_t next, count;
    uint32_t leaves[MOST_LEAVES];
};

static void add_leaves(struct free_pages *set, const struct trunk *trunk)
{
    for (uint32_t i = 0; i < smaller(be32toh(trunk->count), MOST_LEAVES); i++) {
        uint32_t number = be32toh(trunk->leaves[i]) - 1;
        if (!number || number >= set->pages || free_pages_have(set, number))
            continue;
        set->bits[number / 64] |= (uint64_t)1 << number % 64;
        set->count++;
    }
}

struct free_pages free_pages_read(struct store *store)
{
    struct trunk trunk = {0};
    struct free_pages set = {0};
    if (!store->read(store, &trunk.next, sizeof trunk.next, HEADER_FIRST_TRUNK) || !trunk.next)
        return set;
    set.pages = store->size / PAGE_BYTES;
    set.bits = allocate((set.pages / 64 + 1) * sizeof *set.bits);
    // A damaged list may be a ring.
    for (uint32_t left = set.pages; left && trunk.next && be32toh(trunk.next) <= set.pages;
         left--) {
        if (!store->read(store, &trunk, sizeof trunk, page_offset(be32toh(trunk.next) - 1))) {
            free_pages_free(&set);
            break;
        }
        add_leaves(&set, &trunk);
    }
    return set;
}

bool free_pages_have(const struct free_pages *set, uint32_t number)
{
    return number < set->pages && set->bits[number / 64] >> number % 64 & 1;
}

void free_pages_remove(struct free_pages *set, uint32_t number)
{
    if (!free_pages_have(set, number))
        return;
    set->bits[number / 64] &= ~((uint64_t)1 << number % 64);
    set->count--;
}

void free_pages_free(struct free_pages *set)
{
    free(set->bits);
    *set = (struct free_pages){0};
}
