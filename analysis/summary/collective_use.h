// How many collectives of each kind a trace has, and what became of them.
#pragma once

#include "schema/trace/trace.h"

struct collective_tally {
    uint64_t calls;
    uint64_t bytes_sent, bytes_received;
    uint64_t states[COLLECTIVE_STATES];
};

struct collective_use {
    struct collective_tally kinds[COLLECTIVE_INIT]; // all that move data
    struct collective_tally all;
};

// Process 0 means all.
struct collective_use collective_use_gather(struct trace *trace, int64_t process);
