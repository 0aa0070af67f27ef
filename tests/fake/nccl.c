#include "tests/fake/nccl.h"

#include <stdlib.h>

#include "tests/fake/calls.h"

struct communicator {
    int rank, size;
};

static struct communicator communicators[4];
static size_t communicator_count;
static struct {
    const unsigned *source;
    unsigned *target;
    size_t count;
} queued[4];
static size_t queued_count;
static int group_depth;

int ncclCommInitRank(void **made, int size, struct unique_id id, int rank)
{
    (void)id;
    cuInit(0);
    CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    CALL(cuMemAlloc_v2, &(CUdeviceptr){0x7e0000000000}, 4096);
    CALL(cuIpcOpenMemHandle_v2, &(CUdeviceptr){0x7e0010000000}, (CUipcMemHandle){{0}}, 0);
    bool fails = getenv("FAKE_NO_MEMORY");
    report_call(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2,
                &(cuMemAlloc_v2_params){&(CUdeviceptr){0}, (size_t)1 << 40},
                CUDA_ERROR_OUT_OF_MEMORY, CONTEXT);
    communicators[communicator_count] = (struct communicator){rank, size};
    *made = &communicators[communicator_count++];
    return fails;
}

int ncclCommSplit(void *parent, int colour, int key, void **made, void *config)
{
    (void)colour;
    (void)config;
    communicators[communicator_count] =
        (struct communicator){key, ((struct communicator *)parent)->size};
    *made = &communicators[communicator_count++];
    return 0;
}

int ncclCommUserRank(void *handle, int *rank)
{
    *rank = ((struct communicator *)handle)->rank;
    return 0;
}

int ncclCommCount(void *handle, int *size)
{
    *size = ((struct communicator *)handle)->size;
    return 0;
}

int ncclCommCuDevice(void *handle, int *device)
{
    (void)handle;
    return *device = 0;
}

static void launch(void)
{
    CALL(cuLaunchKernel, KERNEL, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(long){0}, &(long){0}},
         NULL);
    for (size_t i = 0; i < queued_count; i++) {
        for (size_t k = 0; k < queued[i].count; k++)
            queued[i].target[k] = queued[i].source[k] + 1;
    }
    queued_count = 0;
}

// With FAKE_NON_BLOCKING, the launch comes at the third poll.
int ncclCommGetAsyncError(void *handle, int *state)
{
    static int polls;
    (void)handle;
    if (queued_count && !group_depth && ++polls % 3 == 0)
        launch();
    *state = queued_count && !group_depth ? IN_PROGRESS : 0;
    return 0;
}

int ncclCommAbort(void *handle)
{
    (void)handle;
    fake_run(SIZE_MAX);
    return 0;
}

int ncclGroupStart(void)
{
    group_depth++;
    return 0;
}

int ncclGroupEnd(void)
{
    if (--group_depth)
        return 0;
    if (getenv("FAKE_NON_BLOCKING"))
        return IN_PROGRESS;
    launch();
    return 0;
}

int ncclAllReduce(const void *source, void *target, size_t count, int type, int reduction,
                  void *handle, void *stream)
{
    (void)reduction;
    (void)handle;
    (void)stream;
    if (type != UINT32)
        return INVALID_ARGUMENT;
    ncclGroupStart();
    queued[queued_count++] = (__typeof__(*queued)){source, target, count};
    return ncclGroupEnd();
}
