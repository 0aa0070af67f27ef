// Programs that use pinned and managed memory, on the fake driver: memory CASE KIND [SEED]. The
// kind of memory is pinned, managed, or registered, whose writes cannot be tracked as it is shared.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/fake/calls.h"

enum { PAGE = 4096, ROW = 32, ROW_BYTES = ROW * sizeof(int), MIB = 1 << 20, CHUNK = 65536 };

static const char *kind;
static int *device;
static uint64_t seed;

static int *allocate(size_t size)
{
    bool is_managed = strcmp(kind, "managed") == 0;
    void *start = fake_allocate(size, is_managed ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST);
    if (is_managed)
        CALL(cuMemAllocManaged, (CUdeviceptr *)&start, size, CU_MEM_ATTACH_GLOBAL);
    else if (strcmp(kind, "pinned") == 0)
        CALL(cuMemHostAlloc, &start, size, 0);
    else
        CALL(cuMemHostRegister_v2, start, size,
             strcmp(kind, "io") ? 0 : CU_MEMHOSTREGISTER_IOMEMORY);
    return start;
}

struct sum {
    int *target;
    const int *source;
    size_t count;
};

static void run_sum(void *data)
{
    struct sum *sum = data;
    unsigned *target = fake_on_gpu(sum->target, sum->count * sizeof *target);
    const unsigned *source = fake_on_gpu(sum->source, sum->count * sizeof *source);
    for (size_t i = 0; i < sum->count; i++)
        target[i] += source[i];
    free(sum);
}

// The kernel adds its second array to its first.
static void add(int *target, const int *source, unsigned rows)
{
    struct sum *sum = malloc(sizeof *sum);
    *sum = (struct sum){target, source, (size_t)rows * ROW};
    DO(fake_queue(run_sum, sum), cuLaunchKernel, KERNEL, rows, 1, 1, ROW, 1, 1, 0, NULL,
       (void *[]){(void *)&target, (void *)&source}, NULL);
}

static void synchronize(void)
{
    DO(fake_run(SIZE_MAX), cuStreamSynchronize, NULL);
}

static void queue_copy(void *target, const void *source, size_t size)
{
    bool refuses = fake_refuses;
    fake_refuses = false;
    cuMemcpyAsync((uintptr_t)target, (uintptr_t)source, size, NULL);
    fake_refuses = refuses;
}

static void copy_async(void *target, const void *source, size_t size)
{
    DO(queue_copy(target, source, size), cuMemcpyAsync, (uintptr_t)target, (uintptr_t)source, size,
       NULL);
}

static void copy(void *target, const void *source, size_t size)
{
    DO((queue_copy(target, source, size), fake_run(SIZE_MAX)), cuMemcpy, (uintptr_t)target,
       (uintptr_t)source, size);
}

static void read_back(const int *source, size_t size)
{
    void *target = malloc(size);
    copy(target, source, size);
    free(target);
}

static unsigned choose(unsigned count)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % count;
}

static void fill(int *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (int)choose(1 << 30) + 1;
}

static void *put(void *target, const char *text)
{
    return memcpy(target, text, strlen(text) + 1);
}

static void fill_row(void *row)
{
    fill(row, ROW);
}

static void iterations(void)
{
    int *values = allocate(MIB);
    fill(values, MIB / sizeof *values);
    fake_is_eager = true;
    for (int step = 0; step < 10; step++)
        add(values, values, MIB / ROW_BYTES);
    synchronize();
}

static void large_buffer(void)
{
    int *values = allocate(64L * MIB);
    for (int step = 0; step < 40; step++) {
        fill(values + step % ROW, 1);
        add(device, values, 1);
        add(values + MIB, values, 1);
        synchronize();
    }
    // The tracer last read this before the kernels changed it.
    memset(values + MIB, 0, ROW_BYTES);
    add(device, values + MIB, 1);
    add(values + 2L * MIB, values, 1);
    read_back(device, ROW_BYTES);
    CALL(cuMemFreeHost, values);
}

// Any order of these, in which the host keeps off the rows that pending work uses.
static void mixed(void)
{
    enum { ROWS = 100 };
    int *rows = allocate((size_t)ROWS * ROW_BYTES);
    bool pending[ROWS] = {0};
    fake_is_eager = seed % 2;
    for (int step = 0; step < 300; step++) {
        size_t first = choose(ROWS), second = choose(ROWS);
        int *row = rows + first * ROW;
        unsigned action = choose(16);
        if (action < 4 && !pending[first])
            choose(2) ? fill(row, ROW) : (void)memset(row, 0, ROW_BYTES);
        else if (action == 4 || action == 5)
            add(row, rows + second * ROW, 1);
        else if (action == 6)
            add(device, row, 1);
        else if (action == 7)
            copy_async(row, device, ROW_BYTES);
        else if (action == 8)
            copy_async(device + ROW, row, ROW_BYTES);
        else if (action == 9)
            add(device, device + ROW, 1);
        else if (action == 10 || action == 11)
            fake_run(choose(6));
        else if (action == 12)
            copy(row, device, ROW_BYTES);
        else if (action == 13)
            choose(2) ? synchronize() : read_back(device, ROW_BYTES);
        if (action >= 4 && action <= 8)
            pending[first] = pending[second] = true;
        if (action == 12 || action == 13)
            memset(pending, 0, sizeof pending);
    }
    read_back(device, ROW_BYTES);
    read_back(rows, (size_t)ROWS * ROW_BYTES);
}

// The host leaves a bad index, and the seed chooses the first call after that to touch its memory.
static void bad_index(void)
{
    int *indices = allocate(2L * PAGE), *others = indices + PAGE / sizeof *indices;
    CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    fake_is_eager = true;
    add(device, indices, 1);
    if (seed != 3)
        synchronize();
    indices[5] = 90000000;
    if (seed == 0)
        DO(fake_on_gpu(indices, PAGE), cuMemPrefetchAsync_v2, (uintptr_t)indices, PAGE, gpu, 0,
           NULL);
    else if (seed == 1)
        DO(fake_on_gpu(indices, PAGE), cuMemPrefetchBatchAsync, &(CUdeviceptr){(uintptr_t)indices},
           &(size_t){PAGE}, 1, &gpu, &(size_t){0}, 1, 0, CU_STREAM_PER_THREAD);
    else if (seed == 2)
        copy_async(device, others, ROW_BYTES);
    else
        synchronize();
    add(device, others, 1);
    add(device, indices, 1);
    report_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, &(cuStreamSynchronize_params){NULL},
                CUDA_ERROR_ILLEGAL_ADDRESS, CONTEXT);
}

// Two managed allocations in one page, which work on either takes to the GPU.
static void neighbours(void)
{
    int *first = fake_allocate(PAGE, CU_MEMORYTYPE_UNIFIED), *second = first + 4L * ROW;
    CALL(cuMemAllocManaged, (CUdeviceptr *)&first, ROW_BYTES, CU_MEM_ATTACH_GLOBAL);
    CALL(cuMemAllocManaged, (CUdeviceptr *)&second, ROW_BYTES, CU_MEM_ATTACH_GLOBAL);
    fake_is_eager = !seed;
    fill(first, ROW);
    fill(second, ROW);
    add(first, second, 1);
    synchronize();
    for (int step = 0; step < 3; step++) {
        if (fake_is_eager)
            fill(second, ROW);
        add(first, first, 1);
        if (!fake_is_eager)
            fill(second, ROW);
        fake_run(SIZE_MAX);
        add(second, second, 1);
        synchronize();
    }
    read_back(second, ROW_BYTES);
}

static void read_twice(void)
{
    int *row = allocate(PAGE);
    fill(row, ROW);
    add(device, row, 1);
    add(device + ROW, row, 1);
    synchronize();
}

// Another thread gets the addresses before the free has returned.
static void *register_again(void *row)
{
    CALL(cuCtxSetCurrent, CONTEXT);
    CALL(cuMemHostRegister_v2, row, PAGE, 0);
    return NULL;
}

static void handed_over(void)
{
    int *row = allocate(PAGE);
    pthread_t thread;
    DO((pthread_create(&thread, NULL, register_again, row), pthread_join(thread, NULL)),
       cuMemHostUnregister, row);
    fill(row, ROW);
    add(device, row, 1);
    read_back(device, ROW_BYTES);
}

static void callbacks(void)
{
    int *row = allocate(PAGE);
    for (int step = 0; step < 4; step++) {
        DO(fake_queue(fill_row, row), cuLaunchHostFunc, NULL, fill_row, row);
        add(row, row, 1);
        add(device, row, 1);
    }
    read_back(device, ROW_BYTES);
}

static void gate(void)
{
    int *flag = allocate(PAGE), *row = allocate(PAGE);
    CALL(cuStreamWaitValue32_v2, NULL, (uintptr_t)flag, 7, CU_STREAM_WAIT_VALUE_EQ);
    add(device, row, 1);
    fill(row, ROW);
    *flag = 7;
    synchronize();
    read_back(device, ROW_BYTES);
}

static void stored_pointer(void)
{
    int **table = (int **)allocate(PAGE);
    *table = allocate(PAGE);
    put(*table, "behind a pointer");
    add(device, (int *)table + ROW, 1);
    synchronize();
}

// The host reuses each buffer as soon as its copy has run, which no call tells it.
static void polled(void)
{
    int *question = allocate(PAGE), *answer = allocate(PAGE);
    for (int i = 1; i <= 20; i++) {
        *question = i;
        copy_async(device, question, sizeof *question);
        copy_async(answer, device, sizeof *answer);
        while (*answer != i)
            fake_run(1);
        *question = *answer = 0;
    }
    synchronize();
}

static void refilled(void)
{
    char *source = (char *)allocate(PAGE);
    copy_async(device, put(source, "EARLY"), 6);
    put(source, "LATER");
    synchronize();
    abort();
}

static void many_uploads(void)
{
    int *source = allocate(MIB);
    for (int i = 0; i < 100; i++) {
        *source = i;
        copy_async(device, source, MIB);
        synchronize();
    }
    read_back(device, MIB);
}

static void never_run(void)
{
    char *source = (char *)allocate(MIB);
    copy_async(device, put(source, "SMALL"), 6);
    copy_async(device, source, MIB);
}

static void refused(void)
{
    fake_refuses = true;
    copy_async(device, put(allocate(PAGE), "REFUSED"), 8);
    synchronize();
}

static void late_read(void)
{
    char *source = (char *)allocate(PAGE);
    copy(device, put(source, "COPIED"), 7);
    put(source, "LATER!");
    synchronize();
}

static void guard_page(void)
{
    char *start = (char *)allocate(3L * PAGE);
    put(start + 2L * PAGE, "past the guard");
    mprotect(start + PAGE, PAGE, PROT_NONE);
    add(device, (int *)start, 1);
    synchronize();
}

static void unregistered(void)
{
    int *row = allocate(PAGE);
    add(row, row, 1);
    DO(fake_queue(free, NULL), cuLaunchHostFunc, NULL, free, NULL);
    DO((fake_run(2), munmap(row, PAGE)), cuMemHostUnregister, row);
    synchronize();
}

static void kernel_and_copies(void)
{
    int *row = allocate(PAGE);
    fill(row, ROW);
    add(device, row, 1);
    copy(device, row, ROW_BYTES);
}

static void alias(void)
{
    CALL(cuMemHostGetDevicePointer_v2, &(CUdeviceptr){0x200100000000}, allocate(PAGE), 0);
}

static atomic_bool stop;

// It writes through the kernel, as the race is the point.
static void *refill(void *buffer)
{
    static char letters[2][CHUNK];
    memset(letters[0], 'A', CHUNK);
    memset(letters[1], 'B', CHUNK);
    for (int i = 0; !stop; i++)
        process_vm_writev(getpid(), &(struct iovec){letters[i & 1], CHUNK}, 1,
                          &(struct iovec){buffer, CHUNK}, 1, 0);
    return NULL;
}

static void whole_chunks(void)
{
    static char buffer[CHUNK];
    for (int letter = 'A'; letter <= 'B'; letter++)
        CALL(cuMemcpyHtoD_v2, (uintptr_t)device, memset(buffer, letter, CHUNK), CHUNK);
}

static void torn_chunk(void)
{
    static char buffer[CHUNK];
    pthread_t thread;
    pthread_create(&thread, NULL, refill, buffer);
    for (int i = 0; i < 1000; i++)
        CALL(cuMemcpyHtoD_v2, (uintptr_t)device, buffer, CHUNK);
    stop = true;
    pthread_join(thread, NULL);
    whole_chunks();
}

static void *wait_beside(void *unused)
{
    synchronize();
    return unused;
}

static void seen_by_another(void)
{
    int *values = allocate(ROW_BYTES);
    fill(values, ROW);
    add(values, values, 1);
    pthread_t other;
    pthread_create(&other, NULL, wait_beside, NULL);
    pthread_join(other, NULL);
}

static int *_Atomic written_at_read;

// The tracer reads memory by this call, so a write here comes just after its scan for writes.
__attribute__((visibility("default"))) ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec,
                                                                unsigned long liovcnt,
                                                                const struct iovec *rvec,
                                                                unsigned long riovcnt,
                                                                unsigned long flags)
{
    if ((uintptr_t)written_at_read - (uintptr_t)rvec->iov_base < rvec->iov_len)
        ++*atomic_exchange(&written_at_read, NULL);
    return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

// As when two threads have a page each, and one writes while the other waits.
static void written_during_a_wait(void)
{
    int *mine = allocate(2L * PAGE), *theirs = mine + PAGE / sizeof *mine;
    fill(mine, ROW);
    add(mine, mine, 1);
    written_at_read = theirs;
    synchronize();
    if (written_at_read)
        abort();
    add(theirs, theirs, 1);
    fill(mine, ROW);
    add(mine, mine, 1);
    synchronize();
}

int main(int count, char **words)
{
#define CASE(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(iterations),        CASE(large_buffer),    CASE(mixed),
                 CASE(bad_index),         CASE(neighbours),      CASE(read_twice),
                 CASE(handed_over),       CASE(callbacks),       CASE(gate),
                 CASE(stored_pointer),    CASE(polled),          CASE(refilled),
                 CASE(many_uploads),      CASE(never_run),       CASE(refused),
                 CASE(late_read),         CASE(guard_page),      CASE(unregistered),
                 CASE(kernel_and_copies), CASE(alias),           CASE(torn_chunk),
                 CASE(whole_chunks),      CASE(seen_by_another), CASE(written_during_a_wait)};
    CUmodule module = (CUmodule)0x5000;
    kind = words[2];
    seed = count > 3 ? strtoull(words[3], NULL, 10) : 0;
    device = fake_allocate(MIB, CU_MEMORYTYPE_DEVICE);
    cuInit(0);
    CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    CALL(cuCtxSetCurrent, CONTEXT);
    CALL(cuModuleLoadData, &module, ".version 8.0\n.target sm_90\n");
    CALL(cuModuleGetFunction, &(CUfunction){KERNEL}, module, (const char *)KERNEL);
    CALL(cuMemAlloc_v2, (CUdeviceptr *)&device, MIB);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(words[1], cases[i].name) == 0)
            return cases[i].run(), 0;
    }
    return 2;
}
