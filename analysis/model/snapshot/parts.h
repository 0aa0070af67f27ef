// Lists what a snapshot must hold. Addresses and handles are the recorded ones.
#pragma once

#include "analysis/model/snapshot/set_up.h"
#include "base/snapshot_part.h"

struct parts {
    VECTOR(struct snapshot_part) list; // the contexts come first
    string_list gaps;                  // constant warnings of what it will lack
    const char *obstacle;              // why no snapshot can be taken there, or NULL
};

// For a part that could not be read.
#define UNREAD_PART_WARNING                                                                        \
    "a snapshot lacks some memory that could not be read, so a replay may differ"

struct parts parts_list(struct trace *trace, const struct set_up *set_up);
void parts_free(struct parts *parts);

// The piece that is read from an offset of a part, without its digest.
struct piece parts_piece(const struct snapshot_part *part, uint64_t offset, uint64_t size);

// Where a piece of an array or a variable goes, with the recorded handle.
struct snapshot_part parts_of_piece(struct trace *trace, const struct piece *piece);
