// Host memory that the GPU reaches directly: pinned, registered and managed allocations, and the
// work that was given them. No CUDA call may be made under the lock, as host functions take it.
#pragma once

#include "tracer/inject/kernels.h"
#include "tracer/inject/memory/shadow.h"

enum { MOST_TOUCHES = 256 };

// A larger allocation is recorded only near the pointers into it.
#define LARGEST_WHOLE (4 * LARGEST_SHADOW)

#define IO_MEMORY_WARNING "the contents of registered I/O memory are not recorded"

// What a call lets the GPU do to such memory.
struct touch {
    uint64_t address;
    uint64_t size; // 0 for a kernel's pointer, which may lead anywhere in the allocation
    bool writes;
    bool needs_shadow; // as nothing else records the data
};

struct touches {
    size_t count;
    struct touch items[MOST_TOUCHES];
};

struct use {
    uint64_t token;
    uint64_t stream;
    struct touch touch;
    bool finished;     // when that was last asked
    bool settled;      // the shadows have taken in what it wrote
    bool carries_data; // that a replay writes in its stream
    bool awaited, awaited_running;
};

struct allocation {
    struct extent range;
    uint64_t context; // that it ends with, or 0
    enum memory_source source;
    bool is_global; // a __managed__ variable needs no parameter to be read, and ends unseen
    bool is_io;     // reading it may set a device off
    bool may_move;  // to another address in a replay
    bool is_leaving;

    struct shadow **shadows; // one for each LARGEST_SHADOW, or NULL
    struct use *uses;        // oldest first
    size_t use_count, use_capacity;
    uint64_t *links; // pointers that it holds to others
    size_t link_count;
    bool overlapped;  // the GPU may have taken pages that the host wrote since the last look
    bool has_news;    // for the wait that is under way
    uint64_t visited; // by the call with this token
};

void mapped_lock(void);
void mapped_unlock(void);

// These need the lock.
struct allocation *mapped_find(uint64_t address);
size_t mapped_position(uint64_t address);         // of the first allocation that ends after it
struct allocation *mapped_next(size_t *position); // in order, until it returns NULL
size_t allocation_part_count(const struct allocation *allocation);

// These take the lock themselves.
bool mapped_any(void);
void mapped_add(const struct allocation *allocation);
void mapped_end_context(uint64_t context);
void mapped_forget_shadows(void); // so that the next work sends what it is given whole

// An allocation is out of reach from the entry of its free, as another thread may get its addresses
// before the exit.
void mapped_begin_free(struct extent range);
void mapped_end_free(struct extent range, bool freed);

// Copies out the allocation at an address, for its fields up to `is_leaving`.
bool mapped_describe(uint64_t address, struct allocation *allocation);

// Adds a touch unless the list has it. A full list gives a warning in the trace.
void touches_add(struct traced_thread *thread, struct touches *touches, struct touch touch);

// The same, if it lies in such memory and matters.
void mapped_add_touch(struct traced_thread *thread, struct touches *touches, struct touch touch);

// Adds the allocations that a kernel's parameters point into. The two pointers may be bad.
void mapped_find_in_parameters(struct traced_thread *thread, const struct kernel *kernel,
                               uint64_t parameters, uint64_t extra, struct touches *found);

// The touch of a kernel that has a pointer into an allocation.
struct touch allocation_touch(const struct allocation *allocation, uint64_t pointer);
