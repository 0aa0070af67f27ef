// Leaves work pending on the fake driver, and then faults or hangs: pending SCENARIO [COUNT].
// A hang prints "waiting", and lasts until stdin ends.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fake/calls.h"

#define STREAM(index) ((CUstream)(uintptr_t)(0x9000 + 16 * (index)))
#define EVENT ((CUevent)0xa000)
#define ANSWER(result, name, ...)                                                                  \
    report_call(CUPTI_DRIVER_TRACE_CBID_##name, &(name##_params){__VA_ARGS__}, result, CONTEXT)
#define LAUNCH(address, value, stream)                                                             \
    CALL(cuLaunchKernel, KERNEL, 1, 1, 1, 32, 1, 1, 0, stream,                                     \
         (void *[]){&(CUdeviceptr){address}, &(long){value}}, NULL)

enum { SIZE = 1 << 20 };

static long count;

static CUdeviceptr buffer(int index)
{
    return 0x7f0000000000 + (CUdeviceptr)2 * SIZE * index;
}

// One launch in the middle is given freed memory. With a step, each has a pointer of its own.
static void fault_among(long step)
{
    CALL(cuMemFree_v2, buffer(1));
    for (long i = 0; i < count; i++)
        LAUNCH(i == count / 2 ? buffer(1) : buffer(0) + step * i % SIZE, i, NULL); // LAUNCHES
    ANSWER(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize, NULL);
}

static void alike(void)
{
    fault_among(0);
}

static void distinct(void)
{
    fault_among(8);
}

static void announce(void)
{
    puts("waiting");
    fflush(stdout);
}

static void stand(void)
{
    announce();
    getchar();
}

static void call_back(void *unused)
{
    (void)unused;
}

// Stream 1 waits for stream 0 up to an event. Nothing waits for stream 2.
static void queue_work(void)
{
    for (int i = 0; i < 3; i++)
        CALL(cuStreamCreate, &(CUstream){STREAM(i)}, i == 2 ? 0 : CU_STREAM_NON_BLOCKING);
    CALL(cuEventCreate, &(CUevent){EVENT}, 0);
    LAUNCH(buffer(0), 0, STREAM(0));
    CALL(cuStreamSynchronize, STREAM(0));
    for (int i = 0; i < 3; i++)
        LAUNCH(buffer(0), i, STREAM(0)); // BEFORE
    CALL(cuEventRecord, EVENT, STREAM(0));
    LAUNCH(buffer(0), 0, STREAM(0));                          // AFTER
    LAUNCH(buffer(0), 0, STREAM(2));                          // APART
    CALL(cuStreamWaitEvent, STREAM(1), EVENT, 0);             // JOINS
    CALL(cuLaunchHostFunc, STREAM(1), call_back, NULL);       // CALLS BACK
    CALL(cuStreamWaitValue32_v2, STREAM(1), buffer(0), 1, 0); // AWAITS VALUE
}

static void stream(void)
{
    queue_work();
    DO(stand(), cuStreamSynchronize, STREAM(1)); // HANGS
}

static void legacy(void)
{
    queue_work();
    DO(stand(), cuStreamSynchronize, NULL);
}

static void event(void)
{
    queue_work();
    DO(stand(), cuEventSynchronize, EVENT);
}

static void context(void)
{
    queue_work();
    DO(stand(), cuMemFree_v2, buffer(1));
}

static void outside(void)
{
    queue_work();
    stand();
}

static void poll_once(void)
{
    ANSWER(CUDA_ERROR_NOT_READY, cuEventQuery, EVENT); // POLLS
}

static void polls(void)
{
    queue_work();
    for (long i = 0; i < count; i++)
        poll_once();
    announce();
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 10))
        poll_once();
}

// The driver prints a line for each thread, in pieces, and other messages too.
static void assertions(void)
{
    LAUNCH(buffer(0), 0, NULL);
    print_as_driver("no assertion\n");
    for (int thread = 0; thread < count; thread++) {
        print_as_driver("%s:%d", "k.cu", 7 + thread / 20);
        print_as_driver(": void k(float **, long): block: [0,0,0], thread: [%d", thread);
        print_as_driver(",0,0] Assertion `%s` failed.\n", "i % 2");
    }
    for (int i = 0; i < 2; i++)
        ANSWER(CUDA_ERROR_ASSERT, cuStreamSynchronize, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"alike", alike},     {"distinct", distinct}, {"stream", stream},
                     {"legacy", legacy},   {"event", event},       {"context", context},
                     {"outside", outside}, {"polls", polls},       {"assertions", assertions}};
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 3;
    cuInit(0);
    CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    CALL(cuCtxSetCurrent, CONTEXT);
    for (int i = 0; i < 2; i++)
        CALL(cuMemAlloc_v2, &(CUdeviceptr){buffer(i)}, SIZE);
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
