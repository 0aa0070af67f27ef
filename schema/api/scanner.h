// Finds pointers in bytes that have no type: kernel parameters, uploads and device memory. Any
// aligned word within the given bounds is found. Safe inside the tracer.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct scanner {
    const char *bytes;
    size_t size;
    uint64_t lowest, highest;
    size_t next;
    size_t past_near; // the offset from which no earlier pointer is near
    // The latest find.
    size_t offset;
    uint64_t word;
};

static inline struct scanner scan_between(const void *bytes, size_t size, uint64_t lowest,
                                          uint64_t highest)
{
    return (struct scanner){.bytes = bytes, .size = size, .lowest = lowest, .highest = highest};
}

// For a user that also wants null and wild pointers.
static inline struct scanner scan_all(const void *bytes, size_t size)
{
    return scan_between(bytes, size, 0, UINT64_MAX);
}

// For one that knows no allocations: words too large for counts, and small enough for addresses.
static inline struct scanner scan_likely(const void *bytes, size_t size)
{
    return scan_between(bytes, size, (uint64_t)1 << 32, ((uint64_t)1 << 48) - 1);
}

static inline bool scanner_next(struct scanner *scanner)
{
    for (size_t offset = scanner->next; offset + sizeof(uint64_t) <= scanner->size;
         offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, scanner->bytes + offset, sizeof word);
        if (word >= scanner->lowest && word <= scanner->highest) {
            scanner->offset = offset;
            scanner->word = word;
            scanner->next = offset + sizeof word;
            return true;
        }
    }
    return false;
}

// Whether the latest find is two elements of an array of 32-bit integers, such as indices or
// tokens, which spell an address by chance. Its halves are then no larger than the integers around
// them, and no pointer is near. Ask only of a word that points at something.
bool scanner_is_two_integers(struct scanner *scanner);

// Overwrites the latest find, in bytes that the user may change.
static inline void scanner_replace(const struct scanner *scanner, uint64_t word)
{
    memcpy((char *)scanner->bytes + scanner->offset, &word, sizeof word);
}
