// Records the operations that a thread asks of NCCL. They are gathered until their group ends, as
// NCCL puts them into their streams only then. A mark behind each tells when it has finished.
#pragma once

#include "tracer/inject/channel.h"

enum { NO_DEVICE = -1 };

// In a communicator.
struct place {
    int rank, size, device;
};

struct request {
    struct collective collective;
    void *handle; // of its communicator, or NULL if it begins one
    struct place place;
    void **made; // where NCCL puts a new communicator, or NULL
    void *child; // that communicator, once it is there
    uint64_t name;
    bool is_shrink;
    int result; // if NCCL has rejected it within its group
    uint64_t stack, token;
};

struct nccl_queries {
    bool (*place)(void *handle, struct place *place);
    int (*state)(void *handle); // the result of its latest operation, or NCCL_IN_PROGRESS
};

void collectives_keep_data(void);

void collectives_add(const struct request *request);
void collectives_reject_latest(int result);
void collectives_forget(void);

// Before and after NCCL issues the group.
void collectives_issue(void);
void collectives_return(int result, const struct nccl_queries *queries);

// A non-blocking communicator issues its operations later. This ends those that have been issued,
// whenever the program uses a communicator.
void collectives_settle(const struct nccl_queries *queries, void *handle);

// Whether any operation is in the trace, and not yet in its stream.
bool collectives_are_issuing(void);

// Before NCCL does so. An abort lets streams go on, so their marks would tell of success.
void collectives_abort(void *handle);
void collectives_end_communicator(void *handle);
