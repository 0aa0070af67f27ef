// What the worker shares with the code that notes a launch's footprint, in device memory.
// Addresses are those of the replay.
#pragma once

#include <stdint.h>

enum {
    TABLE_PARTS = 512,
    TABLE_SITES = 1 << 12,
    TABLE_STRAYS = 1 << 15,
    TABLE_THREAD_BITS = 42, // of a thread's number in its grid
};

enum access_mode { MODE_READ, MODE_WRITE, MODE_ATOMIC, MODES };

// A buffer is cut into parts at each pointer that the launch was given.
struct table_bounds {
    uint64_t start;
    uint64_t limit; // the end of the whole buffer
};

// All start at zero, so a lowest value is kept as the highest complement.
struct table_part {
    uint64_t lowest[MODES], highest[MODES];
    uint64_t unset_pc, unset_address, unset_thread; // of a read that found `unset_word`
    uint64_t crossing_pc; // an instruction that touched both it and the buffer that ends at it
    uint32_t crossing_mode;
    uint32_t may_be_unset;
};

// What one instruction touched outside the parts, in one aligned range of addresses.
struct table_stray {
    uint64_t key; // 0 in a free slot
    uint64_t pc, base;
    uint64_t lowest, highest; // each an offset from `base`, above the number of its thread
    uint32_t mode;
};

struct table {
    struct table_stray *strays; // a hash table, or NULL to note nothing
    uint32_t part_count, stray_count;
    uint32_t unset_word;
    uint32_t is_full;
    uint16_t homes[TABLE_SITES]; // by instruction: a part that it touched, counted from 1
    struct table_bounds bounds[TABLE_PARTS];
    struct table_part parts[TABLE_PARTS];
};
