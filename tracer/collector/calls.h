// The calls that each thread of a process has open, from their entry to their row in the trace.
// For the assembler and the window alone.
#pragma once

#include "tracer/collector/assembler.h"
#include "tracer/collector/blocks.h"
#include "tracer/collector/collectives.h"
#include "tracer/collector/lifetimes.h"
#include "tracer/collector/staged.h"
#include "tracer/collector/timeline.h"
#include "tracer/collector/tokens.h"

struct pending_call {
    struct call call;
    struct text entry; // the tail of its RECORD_ENTER
    struct circumstances circumstances;
};

// The thread that now writes to a ring.
struct ring_thread {
    struct thread row; // it is written with its first call
    char name[32];
    bool changed;
    int64_t last_time;
    uint64_t last_context;
    unsigned depth;
    struct pending_call open[MOST_NESTING];
    id_list chunks;
};

struct assembler {
    struct recording *recording;
    struct writer *writer;
    struct process process;
    struct job_rank place;
    struct text command;
    struct call first_call;
    bool has_first_result;
    int64_t latest_start; // of a call
    struct ring_thread *threads[MOST_RINGS];
    struct lifetimes lifetimes;
    struct blocks blocks;
    struct timeline timeline;
    struct address_space space;
    struct map stacks; // a key to an id
    struct staged staged;
    struct tokens tokens;
    struct collectives collectives;
    struct map parameter_counts; // by kernel, plus one
    struct text text;
};

// A record's tail with a closing null. It lasts until the next call.
static inline const char *text_of(struct assembler *assembler, struct bytes tail)
{
    text_clear(&assembler->text);
    text_add_bytes(&assembler->text, tail.data, tail.size);
    return assembler->text.data;
}

// Returns false if the record makes no sense.
bool calls_enter(struct assembler *assembler, struct ring_thread *thread,
                 const struct record_enter *record, struct bytes tail);
void calls_leave(struct assembler *assembler, struct ring_thread *thread,
                 const struct record_exit *record, struct bytes segments);

// Gives the innermost open call its id, and with that its place in the order of calls.
int64_t calls_place(struct assembler *assembler, struct ring_thread *thread);

// cuFFT gets its functions by a private path. The public call that does the same is filled in.
void calls_fill_in_lookup(struct assembler *assembler, struct ring_thread *thread,
                          const struct record_kernel *record, struct bytes name);

// Writes the call that stands for a collective.
struct call calls_add_collective(struct assembler *assembler, struct ring_thread *thread,
                                 const struct record_collective *record);

// Both write the open calls as they stand. After the second, those will never return.
void calls_flush(struct assembler *assembler, struct ring_thread *thread, flight_list *in_flight);
void calls_end(struct assembler *assembler, struct ring_thread *thread, enum process_end end);
