// The pointers that a launch can reach, and which of them would best explain a fault.
#pragma once

#include "analysis/explain/faults/fault.h"
#include "analysis/explain/inquiry.h"

struct reach {
    struct inquiry inquiry;
    const struct fault *fault;
    struct call at;     // the driver call that launched it
    struct call kernel; // the same, or the call that put the kernel into the graph
    pointer_list pointers;
    size_t nodes; // of its graph, that were searched
};

static inline bool is_illegal_address(int code)
{
    return code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_INVALID_ADDRESS_SPACE;
}

static inline uint64_t alignment_of(uint64_t address)
{
    return address & -address;
}

// Without a replay's word, a graph's kernel is named only if it is alone, or holds a freed pointer.
void reach_guess_graph_kernel(struct reach *reach);

// Those in the parameters. For a guess, also those in globals and in the tables behind them.
void reach_gather(struct reach *reach, bool for_a_guess);

const struct pointer *reach_prime_suspect(const struct reach *reach); // or NULL

// "parameter 1", "the pointer stored at offset 16 behind parameter 1".
void reach_describe_place(struct text *text, const pointer_list *pointers,
                          const struct pointer *pointer);
