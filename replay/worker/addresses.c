#include "replay/worker/addresses.h"

#include <cuda.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "analysis/model/accesses.h"
#include "base/numbers.h"

// Pageable memory is played by this part of the address space, which Linux leaves empty.
#define SHADOW_BASE ((uint64_t)2 << 44)
#define SHADOW_SIZE ((uint64_t)1 << 44)
#define SHADOW_UNIT (2 * MIB)
#define LARGEST_SHADOW (256 * GIB)

void addresses_move(struct addresses *addresses, const struct object *object, uint64_t actual)
{
    if (actual == object->value)
        return;
    addresses->lowest_moved =
        smaller(addresses->moved.count ? addresses->lowest_moved : UINT64_MAX, object->value);
    addresses->highest_moved = larger(addresses->highest_moved, sum(object->value, object->size));
    map_set(&addresses->moved, object->id, actual);
}

static uint64_t shadow_of(uint64_t address)
{
    return SHADOW_BASE + address % SHADOW_SIZE;
}

uint64_t addresses_translate(const struct addresses *addresses, const struct object *object,
                             uint64_t address)
{
    if (!object)
        return address < NEAR_NULL ? address : shadow_of(address);
    uint64_t actual = map_get(&addresses->moved, object->id);
    return actual ? actual + (address - object->value) : address;
}

void addresses_use_pageable(struct addresses *addresses, uint64_t address, uint64_t size)
{
    uint64_t start = shadow_of(address);
    uint64_t end = start + smaller(size, LARGEST_SHADOW);
    // One unit more, for a call that writes through an address and does not say how much.
    for (uint64_t unit = round_down(start, SHADOW_UNIT); unit < end + SHADOW_UNIT;
         unit += SHADOW_UNIT) {
        uint64_t first = unit;
        for (; unit < end + SHADOW_UNIT && !map_get(&addresses->pageable, unit);
             unit += SHADOW_UNIT)
            map_set(&addresses->pageable, unit, true);
        if (unit == first)
            continue;
        void *mapped =
            mmap((void *)first, unit - first, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        if (mapped != (void *)first)
            die(STATUS_CANNOT, "cannot map host memory for the replay: %s", strerror(errno));
        madvise(mapped, unit - first, MADV_HUGEPAGE);
    }
}

void addresses_protect(uint64_t address, uint64_t size, int protection)
{
    uint64_t start = round_down(shadow_of(address), 4 * KIB);
    mprotect((void *)start, shadow_of(address) + size - start, protection);
}

void addresses_discard(uint64_t address, uint64_t size)
{
    uint64_t start = round_up(shadow_of(address), SHADOW_UNIT);
    uint64_t end = round_down(shadow_of(address) + smaller(size, LARGEST_SHADOW), SHADOW_UNIT);
    if (start < end)
        madvise((void *)start, end - start, MADV_FREE);
}

void addresses_patch(struct addresses *addresses, const struct memory *memory, int64_t call,
                     void *bytes, size_t size)
{
    const struct span *detour = &addresses->detour.recorded;
    for (struct scanner words = scan_between(bytes, size, detour->start, detour->end - 1);
         detour->end && scanner_next(&words);)
        scanner_replace(&words, addresses->detour.actual + (words.word - detour->start));
    struct scanner scan =
        scan_between(bytes, size, addresses->lowest_moved, addresses->highest_moved);
    while (addresses->moved.count && scanner_next(&scan)) {
        const struct object *object = memory_pointee(memory, call, scan.word);
        if (!object || !map_get(&addresses->moved, object->id) || scanner_is_two_integers(&scan))
            continue;
        scanner_replace(&scan, addresses_translate(addresses, object, scan.word));
        addresses->patched_count += !map_get(&addresses->patched, object->id);
        map_set(&addresses->patched, object->id, true);
    }
}

void addresses_patch_handles(const struct addresses *addresses, void *bytes, size_t size)
{
    for (struct scanner scan = scan_all(bytes, size);
         addresses->has_moved_handles && scanner_next(&scan);) {
        uint64_t actual = 0;
        for (const enum object_kind *kind = parameter_handles(size); *kind && !actual; kind++)
            actual = map_get(&addresses->handles[*kind], scan.word);
        if (actual)
            scanner_replace(&scan, actual);
    }
}

void handles_bind(struct addresses *addresses, enum object_kind kind, uint64_t recorded,
                  uint64_t actual)
{
    bool in_parameters = false;
    for (const enum object_kind *each = parameter_handles(sizeof recorded); *each; each++)
        in_parameters |= *each == kind;
    if (in_parameters && recorded != actual &&
        map_get(&addresses->handles[kind], recorded) != actual) {
        addresses->has_moved_handles = true;
        addresses->patched_count++;
    }
    if (recorded)
        map_set(&addresses->handles[kind], recorded, actual);
}

uint64_t handles_translate(const struct addresses *addresses, enum object_kind kind,
                           uint64_t recorded)
{
    return api_is_default_stream(kind, recorded) ? recorded
                                                 : map_get(&addresses->handles[kind], recorded);
}
