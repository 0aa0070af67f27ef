// Assembles one process's records, given in the order of their stamps, into rows of the trace.
#pragma once

#include "tracer/collector/recording.h"

struct assembler;
typedef VECTOR(struct call) flight_list;

struct assembler *assembler_create(struct recording *recording, int64_t pid,
                                   const struct pointers *pointers);

// For RECORD_AREA. It takes over the file, which may be -1.
void assembler_add_area(struct assembler *assembler, int file);

// Stores some of the data that the GPU has put into areas, and returns its size.
uint64_t assembler_collect(struct assembler *assembler);

// Returns false if the record makes no sense, as after a wild write by the program.
bool assembler_take(struct assembler *assembler, unsigned ring, enum record_type type,
                    struct bytes body);

// Brings the trace up to date for a commit, and adds the calls in flight that have no id yet.
void assembler_flush(struct assembler *assembler, flight_list *in_flight);

// Writes the calls that will never return, and frees the assembler.
void assembler_finish(struct assembler *assembler, enum process_end end);
