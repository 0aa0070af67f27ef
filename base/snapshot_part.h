// Reads and writes what a snapshot holds, in the context that is current. Safe inside the tracer.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/numbers.h"

#define LARGEST_PIECE (16 * MIB)

enum part_kind {
    PART_CONTEXT, // it holds nothing, and its work must finish first
    PART_MEMORY,
    PART_HOST_MEMORY,
    PART_ARRAY,
    PART_MODULE_VARIABLE,
    PART_LIBRARY_VARIABLE,
};

// A block, an allocation, an array or a variable. It holds no pointer, so that it can pass between
// processes.
struct snapshot_part {
    enum part_kind kind;
    bool may_be_absent;      // or out of reach, to the program's kernels too
    int64_t object, context; // in the trace
    uint64_t buffer;         // as in a piece
    uint64_t context_handle;
    uint64_t handle;        // of the array or the module
    uint64_t address, size; // of memory
    uint64_t width, height; // of an array, in bytes and rows
    char name[256];         // of a variable
};

// Asks the driver where a variable lies, and how large it or an array is. This and the two below
// return a CUresult.
int snapshot_part_open(struct snapshot_part *part);

// The size of the piece that starts at an offset, which is 0 at the end.
uint64_t snapshot_part_piece(const struct snapshot_part *part, uint64_t offset);

int snapshot_part_read(const struct snapshot_part *part, uint64_t offset, void *bytes, size_t size);
int snapshot_part_write(const struct snapshot_part *part, uint64_t offset, const void *bytes,
                        size_t size);

bool bytes_are_zeros(const void *bytes, size_t size);
