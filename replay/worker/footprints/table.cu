// Runs before each access to global memory, in every kernel of a check.
#include "replay/worker/footprints/table.h"

namespace
{

typedef unsigned long long atomic_word;

enum { FLAG_READS = 1, FLAG_WRITES = 2, FLAG_PREFETCHES = 8 };

// No two buffers share a narrow range. Once there are many strays, wide ones keep their number low.
const uint64_t NARROW = 512, WIDE = 1 << 20;
const uint32_t MOST_NARROW = TABLE_STRAYS / 4, MOST_STRAYS = TABLE_STRAYS / 4 * 3;

struct instruction {
    uint64_t pc, address;
    uint32_t size;
    access_mode mode;
};

__device__ uint64_t thread_number()
{
    uint64_t block = ((uint64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    uint64_t number = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x;
    return (number + threadIdx.x) % (1ULL << TABLE_THREAD_BITS);
}

// Atomics on one word take turns. Addresses mostly rise or fall along a warp, so that its first or
// last thread can act for the rest.
__device__ bool is_outdone_in_warp(const uint64_t &highest, uint64_t value)
{
    unsigned peers = __match_any_sync(__activemask(), (uint64_t)&highest);
    unsigned first = __ffs(peers) - 1, last = 31 - __clz(peers);
    uint64_t of_first = __shfl_sync(peers, value, first), of_last = __shfl_sync(peers, value, last);
    unsigned lane = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
    return of_last > value || (lane != first && of_first >= value);
}

// The first test may read an old value from the cache, and spares most threads the others.
__device__ void raise(uint64_t &highest, uint64_t value)
{
    if (value > highest && !is_outdone_in_warp(highest, value) &&
        value > (volatile uint64_t &)highest)
        atomicMax((atomic_word *)&highest, value);
}

__device__ table_stray *find_stray(table &data, const instruction &at, uint64_t unit, uint32_t most)
{
    uint64_t base = at.address / unit * unit;
    uint64_t key = ((base + unit / 2) * 0x9e3779b97f4a7c15 ^ at.pc * 0xc2b2ae3d27d4eb4f) | 1;
    for (uint32_t tries = 0; tries < TABLE_STRAYS; tries++) {
        table_stray &stray = data.strays[((key >> 40) + tries) % TABLE_STRAYS];
        uint64_t owner = (volatile uint64_t &)stray.key;
        if (!owner && (volatile uint32_t &)data.stray_count >= most)
            return nullptr;
        if (!owner && !(owner = atomicCAS((atomic_word *)&stray.key, 0, key))) {
            atomicAdd(&data.stray_count, 1);
            stray.pc = at.pc, stray.base = base, stray.mode = at.mode;
            return &stray;
        }
        if (owner == key)
            return &stray;
    }
    return nullptr;
}

__device__ void note_stray(table &data, const instruction &at)
{
    uint64_t unit = NARROW;
    table_stray *stray = find_stray(data, at, unit, MOST_NARROW);
    if (!stray)
        stray = find_stray(data, at, unit = WIDE, MOST_STRAYS);
    if (!stray) {
        data.is_full = 1;
        return;
    }
    uint64_t offset = at.address % unit, thread = thread_number();
    raise(stray->lowest, ~(offset << TABLE_THREAD_BITS | thread));
    raise(stray->highest, (offset + at.size) << TABLE_THREAD_BITS | thread);
}

// How many parts start at or below an address.
__device__ uint32_t count_below(const table &data, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = data.part_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (data.bounds[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

__device__ void note_home(table &data, const instruction &at, uint32_t number)
{
    uint16_t &home = data.homes[at.pc / 16 % TABLE_SITES];
    uint32_t other = home;
    if (other == number)
        return;
    if (!other)
        other = atomicCAS(&home, (uint16_t)0, (uint16_t)number);
    uint32_t lower = min(other, number), upper = max(other, number);
    if (other && data.bounds[lower - 1].limit == data.bounds[upper - 1].start &&
        data.parts[upper - 1].crossing_pc != at.pc) {
        data.parts[upper - 1].crossing_pc = at.pc;
        data.parts[upper - 1].crossing_mode = at.mode;
    }
}

__device__ void look_for_unset(const table &data, table_part &part, const instruction &at,
                               uint64_t address)
{
    if (*(volatile uint32_t *)(address / 4 * 4) == data.unset_word &&
        !(volatile uint64_t &)part.unset_pc &&
        !atomicCAS((atomic_word *)&part.unset_pc, 0, at.pc)) {
        part.unset_address = address;
        part.unset_thread = thread_number();
    }
}

__device__ void note(table &data, const instruction &at)
{
    uint32_t number = count_below(data, at.address);
    uint64_t limit = number ? data.bounds[number - 1].limit : 0;
    if (at.address >= limit) {
        note_stray(data, at);
        return;
    }
    table_part &part = data.parts[number - 1];
    uint64_t end = min(at.address + at.size, limit);
    raise(part.lowest[at.mode], ~at.address);
    raise(part.highest[at.mode], end);
    note_home(data, at, number);
    if (at.mode != MODE_WRITE && part.may_be_unset) {
        look_for_unset(data, part, at, at.address);
        if (end - at.address > 4)
            look_for_unset(data, part, at, end - 1);
    }
    if (end < at.address + at.size)
        note_stray(data, {at.pc, end, (uint32_t)(at.address + at.size - end), at.mode});
}

} // namespace

// A result of 0 lets the thread go on.
#define PATCH extern "C" __device__ __noinline__ int

PATCH on_global(table *data, uint64_t pc, uint64_t address, uint32_t size, uint32_t flags,
                const void *)
{
    access_mode mode = !(flags & FLAG_WRITES) ? MODE_READ
                       : flags & FLAG_READS   ? MODE_ATOMIC
                                              : MODE_WRITE;
    if (data && data->strays && size && !(flags & FLAG_PREFETCHES))
        note(*data, {pc, address, size, mode});
    return 0;
}

PATCH on_async_copy(table *data, uint64_t pc, uint64_t source, uint32_t, uint32_t size)
{
    if (data && data->strays && size && source)
        note(*data, {pc, source, size, MODE_READ});
    return 0;
}
