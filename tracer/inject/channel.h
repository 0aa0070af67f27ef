// The traced process's end of the channel. Nothing here can fail in a way that the program sees:
// when the collector is gone, records are no longer made.
#pragma once

#include "tracer/inject/stack_memo.h"
#include "tracer/protocol.h"

enum { KNOWN_STACKS = 1 << 14, SENT_CHUNKS = 1 << 14, KERNEL_SLOTS = 1 << 12 };

struct open_call {
    const struct api *api; // NULL if this build does not know it
    uint32_t domain;
    uint32_t callback_id;
    uint64_t function;
    uint32_t parameter_count; // of that function
    bool nested_failure;
    bool is_nccls;       // NCCL made it for itself, so it is only listed
    bool is_within_nccl; // also true of the calls that set up contexts for it

    // memory/
    uint64_t token;
    uint64_t latest_token; // of any call, when this one was entered
    bool has_touches, copies_results, frees;
};

// A ring and what its writer remembers. It passes to a new thread when its thread ends.
struct traced_thread {
    struct ring_control *control;
    char *data;
    uint64_t capacity;
    uint64_t head;
    uint64_t writable_until;
    atomic_bool taken;

    atomic_bool is_in_call; // kept up only under --window
    bool has_waited;        // in its outermost call
    unsigned depth;
    struct open_call open[MOST_NESTING];

    struct stack_memo stack_memo;
    unsigned kernel_generation;
    unsigned kernel_count;
    struct kernel *kernels[KERNEL_SLOTS];
    uint64_t known_stacks[KNOWN_STACKS];
    unsigned chunk_generation;
    struct digest sent_chunks[SENT_CHUNKS];
    char scratch[CHUNK_SIZE];
};

bool channel_open(const char *collector);

// The process that had started CUDA when this one was forked from it, or 0. A fork closes the
// channel.
pid_t channel_forked_from(void);

// The calling thread's state, or NULL if nothing is being recorded.
struct traced_thread *channel_thread(void);

// Appends a record. When the ring is full, this waits for as long as the collector lives.
void channel_send(struct traced_thread *thread, enum record_type type, const void *body,
                  size_t body_size, const void *tail, size_t tail_size);
void channel_send_note(struct traced_thread *thread, enum record_type type, uint64_t number,
                       const char *text);

// Passes the collector a file. Callers take turns.
bool channel_send_area(struct traced_thread *thread, int file);

// Waits for a file from the collector. Returns -1 if none comes.
int channel_receive_file(void);

// Whether the collector asks for a snapshot. Only one caller gets each request.
bool channel_take_request(void);
bool channel_refuses_snapshot(void);

bool channel_other_is_in_call(const struct traced_thread *thread);

struct pointers *channel_pointers(void);

// That the process is ending in order, and that CUPTI no longer reports its calls.
void channel_note_exit(void);
void channel_note_detachment(void);

// Whether a range lies in the live part of the calling thread's stack.
bool channel_on_stack(uint64_t address, size_t size);

// The end of the calling thread's stack, or NULL while the thread runs on another one.
const uintptr_t *channel_stack_top(void);
