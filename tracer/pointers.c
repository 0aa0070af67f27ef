#include "tracer/pointers.h"

#include <string.h>

#include "base/numbers.h"
#include "schema/api/scanner.h"

enum { UNIT_BITS = 25, SLOTS = sizeof(struct pointers) / sizeof(uint64_t) };

void pointers_note_allocation(struct pointers *pointers, uint64_t address, uint64_t size)
{
    uint64_t first = address >> UNIT_BITS;
    uint64_t last = smaller(sum(address, size) >> UNIT_BITS, first + SLOTS);
    for (uint64_t unit = first; unit <= last; unit++)
        atomic_store_explicit(&pointers->units[unit % SLOTS], unit, memory_order_relaxed);
}

static bool is_pointer(const struct pointers *pointers, uint64_t word)
{
    uint64_t unit = word >> UNIT_BITS;
    return atomic_load_explicit(&pointers->units[unit % SLOTS], memory_order_relaxed) == unit;
}

uint64_t pointers_hash_without(const struct pointers *pointers, char *scratch, const void *bytes,
                               size_t size)
{
    bool found = false;
    for (struct scanner scan = scan_likely(bytes, size); scanner_next(&scan);) {
        if (!is_pointer(pointers, scan.word) || scanner_is_two_integers(&scan))
            continue;
        if (!found)
            memmove(scratch, bytes, size);
        found = true;
        memset(scratch + scan.offset, 0xff, sizeof scan.word);
    }
    return found ? hash_bytes(scratch, size, 0) : 0;
}
