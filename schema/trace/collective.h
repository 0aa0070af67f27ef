// NCCL's operations, as the tracer, the trace and the analyses see them.
#pragma once

#include "base/numbers.h"

// The numbers are part of the trace format.
enum collective_kind {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_REDUCE,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_SEND,
    COLLECTIVE_RECEIVE,
    // These set a communicator up. They run on the host, and move no data.
    COLLECTIVE_INIT,
    COLLECTIVE_SPLIT,
    COLLECTIVE_DEVICE_API, // lets the program's own kernels reach other ranks
    COLLECTIVE_KINDS,
};

// Likewise.
enum collective_state {
    COLLECTIVE_PENDING,
    COLLECTIVE_FINISHED,
    COLLECTIVE_FAILED,   // NCCL returned an error
    COLLECTIVE_ABORTED,  // it was pending when its communicator was aborted
    COLLECTIVE_CAPTURED, // into a graph, whose launches are not followed
    COLLECTIVE_UNKNOWN,  // the driver refused to mark its end
    COLLECTIVE_STATES,
};

// Of NCCL's results.
enum {
    NCCL_SUCCESS = 0,
    NCCL_CUDA_ERROR = 1,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_INVALID_USAGE = 5,
    NCCL_IN_PROGRESS = 7,
};

enum { NCCL_FIRST_CUSTOM_REDUCTION = 5 };

// A collective's upload reads from here, where no program has memory.
#define COLLECTIVE_SOURCE ((uint64_t)0x280000000000)

// One rank's part in a group of ranks.
struct communicator {
    int64_t id;
    int64_t process;
    // The same in all its ranks: a hash of the ncclUniqueId that it goes back to, and of the splits
    // since. The first is 0 if the tracer was loaded too late to see it.
    uint64_t origin, splits;
    int rank, size;
};

struct collective {
    int64_t call;
    int64_t communicator;
    int64_t sequence; // from 1, in its series
    enum collective_kind kind;
    enum collective_state state;
    int type, reduction; // NCCL's numbers
    int peer;            // or the root
    int result;          // NCCL's, if it failed
    uint64_t count;
    uint64_t source, target, stream;
    int64_t stack;
    int64_t start;
    int64_t end; // when the collector saw it end, or last saw it pending, or 0
};

static inline bool collective_reduces(enum collective_kind kind)
{
    return kind <= COLLECTIVE_REDUCE;
}

static inline bool collective_has_root(enum collective_kind kind)
{
    return kind >= COLLECTIVE_REDUCE && kind <= COLLECTIVE_SCATTER;
}

static inline bool collective_has_peer(enum collective_kind kind)
{
    return kind == COLLECTIVE_SEND || kind == COLLECTIVE_RECEIVE;
}

static inline bool collective_sets_up(enum collective_kind kind)
{
    return kind >= COLLECTIVE_INIT;
}

static inline bool collective_is_unfinished(const struct collective *collective)
{
    return collective->state == COLLECTIVE_PENDING || collective->state == COLLECTIVE_ABORTED;
}

// NCCL pairs the operations of a series by their order. A communicator has one series for its
// set-up, one for what all its ranks take part in, and one from each rank to each other.
uint64_t collective_series(const struct collective *collective, int rank);
enum { SERIES_OF_ALL, SERIES_OF_SET_UP };

// For any other series.
static inline int series_sender(uint64_t series)
{
    return (int)((uint32_t)(series >> 32) - 1);
}

static inline int series_receiver(uint64_t series)
{
    return (int)((uint32_t)series - 1);
}

const char *collective_name(enum collective_kind kind);
const char *collective_state_name(enum collective_state state);
const char *collective_type_name(int type);
const char *collective_reduction_name(int reduction);
const char *collective_result_name(int result);
uint64_t collective_type_size(int type); // 0 if this build does not know it

// How many bytes it reads at `source`, and how many it changes at `target`.
uint64_t collective_bytes_read(const struct collective *collective, int rank, int size);
uint64_t collective_bytes_delivered(const struct collective *collective, int rank, int size);
