// One rank on the fake driver and the fake NCCL: rank MODE STEPS.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fake/calls.h"
#include "tests/fake/nccl.h"

enum { COUNT = 1024, BYTES = COUNT * sizeof(unsigned), LARGEST_FLOAT = 0x7f7fffff };

static const char *mode;
static void *world;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static unsigned *allocate(void)
{
    unsigned *start = fake_allocate(BYTES, CU_MEMORYTYPE_DEVICE);
    CALL(cuMemAlloc_v2, (CUdeviceptr *)&start, BYTES);
    return start;
}

static void await(int result)
{
    while (result == IN_PROGRESS)
        ncclCommGetAsyncError(world, &result);
}

static unsigned read_back(const unsigned *source)
{
    unsigned values[COUNT];
    DO(memcpy(values, source, BYTES), cuMemcpyDtoH_v2, values, (uintptr_t)source, BYTES);
    return values[1];
}

static void take_step(__typeof__(ncclAllReduce) *reduce, void *part, unsigned *own, unsigned *sum)
{
    await(reduce(own, sum, COUNT, UINT32, 0, world, NULL)); // reduces alone
    ncclGroupStart();
    reduce(sum, own, COUNT, UINT32, 2, part, NULL); // reduces in a group
    // That comes after this.
    DO(memset(own, 0, BYTES), cuMemsetD32_v2, (uintptr_t)own, 0, COUNT);
    await(ncclGroupEnd());
    printf("%u\n", read_back(own));
    usleep(1000);
}

int main(int count, char **words)
{
    mode = count > 2 ? words[1] : "";
    const char *number = getenv("RANK");
    int rank = number ? (int)strtol(number, NULL, 10) : 0;
    __typeof__(ncclAllReduce) *reduce = dlsym(RTLD_DEFAULT, "ncclAllReduce");
    fake_is_eager = true;
    if (!is("nccl-first")) {
        cuInit(0);
        CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    }
    if (ncclCommInitRank(&world, 2, (struct unique_id){"job"}, rank))
        return 1;
    CALL(cuCtxSetCurrent, CONTEXT);
    if (is("looks-up"))
        reduce = dlsym(RTLD_DEFAULT, "ncclAllReduce");
    else if (!is("looks-up-early"))
        reduce = ncclAllReduce;
    void *part;
    ncclCommSplit(world, 0, !rank, &part, NULL);
    unsigned *own = allocate(), *sum = allocate();
    own[0] = is("overflows") ? LARGEST_FLOAT : 0;
    for (long steps = strtol(words[2], NULL, 10); steps-- > 0;)
        take_step(reduce, part, own, sum);
    if (is("is-rejected"))
        return reduce(own, sum, COUNT, 7, 0, world, NULL) != 0; // has the wrong type
    if (!is("waits") && !is("aborts"))
        return 0;
    fake_is_eager = false;
    reduce(own, sum, COUNT, UINT32, 0, world, NULL); // never finishes
    if (is("aborts"))
        return !ncclCommAbort(world);
    puts("waiting");
    fflush(stdout);
    return getchar() == EOF;
}
