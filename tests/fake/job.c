// A long job on the fake driver: job MODE STEPS [KIB of weights]. Each step takes a millisecond or
// more, and adds to a state, so that no readback is right unless all before it was.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fake/calls.h"

#define LIMIT ((CUfunction) "_Z5limitPil")

enum { COUNT = 1024, BYTES = COUNT * sizeof(unsigned), ROW = 32 };

static const char *mode;
static unsigned steps;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static unsigned *allocate(size_t size)
{
    unsigned *start = fake_allocate(size, CU_MEMORYTYPE_DEVICE);
    CALL(cuMemAlloc_v2, (CUdeviceptr *)&start, size); // ALLOCATES
    return start;
}

static void upload(unsigned *target, size_t size, uint64_t seed)
{
    unsigned *values = malloc(size);
    for (size_t i = 0; i < size / sizeof *values; i++)
        values[i] = (seed = seed * 6364136223846793005 + 1442695040888963407) >> 32;
    values[0] = 1;
    DO(memcpy(target, values, size), cuMemcpyHtoD_v2, (uintptr_t)target, values, size);
    free(values);
}

static void add_now(unsigned *target, const unsigned *source)
{
    for (size_t i = 0; i < COUNT; i++)
        target[i] += source[i];
}

static void add(unsigned *target, const unsigned *source)
{
    DO(add_now(target, source), cuLaunchKernel, KERNEL, COUNT / ROW, 1, 1, ROW, 1, 1, 0, NULL,
       (void *[]){(void *)&target, (void *)&source}, NULL);
}

static unsigned read_back(const unsigned *source)
{
    unsigned values[COUNT];
    DO(memcpy(values, source, BYTES), cuMemcpyDtoH_v2, values, (uintptr_t)source, BYTES);
    return values[1];
}

static void *run_beside(void *buffers)
{
    unsigned *state = buffers;
    CALL(cuCtxSetCurrent, CONTEXT);
    for (unsigned step = 0; step < 4 * steps; step++) {
        upload(state + COUNT, BYTES, ~(uint64_t)step);
        add(state, state + COUNT);
        read_back(state);
        usleep(200);
    }
    return NULL;
}

// It asserts that the first element, which counts the steps, is below a limit.
static void fail(unsigned *state)
{
    CALL(cuLaunchKernel, LIMIT, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){(void *)&state, &(long){0}},
         NULL);
    report_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, &(cuStreamSynchronize_params){0},
                CUDA_ERROR_ASSERT, CONTEXT);
}

int main(int count, char **words)
{
    mode = words[1];
    steps = strtoul(words[2], NULL, 10);
    size_t rows = count > 3 ? (strtoul(words[3], NULL, 10) << 10) / BYTES : 1;
    size_t size = rows * BYTES;
    if (!rows)
        return 2;
    CUmodule module = (CUmodule)0x5000;
    fake_is_eager = true;
    cuInit(0);
    CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    CALL(cuCtxSetCurrent, CONTEXT);
    CALL(cuModuleLoadData, &module, ".version 8.0\n.target sm_90\n");
    CALL(cuModuleGetFunction, &(CUfunction){KERNEL}, module, (const char *)KERNEL);
    CALL(cuModuleGetFunction, &(CUfunction){LIMIT}, module, (const char *)LIMIT);
    unsigned *state = allocate(BYTES), *input = allocate(BYTES), *weights = allocate(size);
    unsigned *spare = allocate(BYTES), *others = allocate(2 * (size_t)BYTES);
    unsigned *pinned = fake_allocate(BYTES, CU_MEMORYTYPE_HOST);
    CALL(cuMemHostAlloc, (void **)&pinned, BYTES, 0);
    upload(weights, size, 1);
    if (is("fails-early"))
        report_call(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &(cuMemFree_v2_params){8},
                    CUDA_ERROR_INVALID_VALUE, CONTEXT);
    pthread_t other;
    bool has_other = is("threads") && pthread_create(&other, NULL, run_beside, others) == 0;
    unsigned total = 0;
    for (unsigned step = 0; step < steps; step++) {
        usleep(1000);
        add(state, weights);
        if (is("idles") && step % 100 == 99)
            for (int i = 0; i < 3; i++, usleep(150000))
                add(state, weights);
        if (is("never-waits"))
            continue;
        if (is("learns"))
            add(weights + step % rows * COUNT, state);
        // Half of the inputs recur, also after they were dropped.
        upload(input, BYTES, step % 2 ? step : step % 64);
        add(state, input);
        // What a snapshot sees of this is never what a kernel does.
        pinned[1] = 1;
        add(state, pinned);
        pinned[1] = 2;
        total += read_back(state);
        CALL(cuMemFree_v2, (uintptr_t)spare);
        CALL(cuMemAlloc_v2, (CUdeviceptr *)&spare, BYTES);
    }
    if (has_other)
        pthread_join(other, NULL);
    if (is("asserts"))
        fail(state);
    printf("%u\n", total);
    return 0;
}
