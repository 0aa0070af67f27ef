// Asks the kernel which pages the host has touched. A bitmap has a bit for each page of a range.
// Callers take turns.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PAGE = 4096 };

// Starts to track writes, which needs Linux 6.7, userfaultfd and ordinary pages. A range that other
// processes can write is refused, unless it is `ours`.
bool pages_track(uint64_t start, uint64_t end, bool ours);

// Reports the pages that were written since this was last asked of them, or since tracking began.
// Returns false if they are no longer tracked.
bool pages_take_written(uint64_t start, uint64_t end,
                        void (*report)(uint64_t start, uint64_t end, void *data), void *data);

// While this stays the same, no tracked page is newly written.
uint64_t pages_faults(void);

// Clears the bits of the pages that the host has no mapping of, as managed pages on the GPU.
void pages_clear_absent(uint64_t start, uint64_t end, uint64_t *bitmap);
