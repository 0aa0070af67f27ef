// A stand-in for NCCL, in which a rank gets 1 more than it gave.
#pragma once

#include <stddef.h>

struct unique_id {
    char bytes[128];
};

enum { IN_PROGRESS = 7, INVALID_ARGUMENT = 4, UINT32 = 3 };

#pragma GCC visibility push(default)
int ncclCommInitRank(void **made, int size, struct unique_id id, int rank);
int ncclCommSplit(void *parent, int colour, int key, void **made, void *config);
int ncclCommUserRank(void *handle, int *rank);
int ncclCommCount(void *handle, int *size);
int ncclCommCuDevice(void *handle, int *device);
int ncclCommGetAsyncError(void *handle, int *state);
int ncclCommAbort(void *handle);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclAllReduce(const void *source, void *target, size_t count, int type, int reduction,
                  void *handle, void *stream);
#pragma GCC visibility pop
