// A program on the fake driver: program SCENARIO [COUNT].
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, DEVICE = 256, THREADS = 64, MIB = 1 << 20 };

static unsigned count;

static void *count_up(void *target)
{
    for (unsigned i = 0; i < count; i++)
        cuMemsetD32((CUdeviceptr)target, i, 1); // COUNTS
    return NULL;
}

static void calls(void)
{
    count_up((void *)DEVICE);
}

// Stacks of one depth that differ only in an outer frame.
__attribute__((noinline)) static void set_through_helper(unsigned value)
{
    cuMemsetD32(DEVICE, value, 1);
    __asm__ volatile("" ::: "memory"); // no tail call
}

static void two_callers(void)
{
    for (unsigned i = 0; i < count; i++) {
        set_through_helper(0); // FIRST
        set_through_helper(1); // SECOND
    }
}

// Prints each number once its call has returned.
static void announce(void)
{
    for (unsigned i = 0; i < count; i++) {
        cuMemsetD32(DEVICE, i, 1);
        dprintf(STDOUT_FILENO, "%u\n", i);
    }
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, count_up, (void *)(i + 1));
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

static void brief_threads(void)
{
    unsigned total = count;
    count = 1;
    for (uintptr_t i = 0; i < total; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, count_up, (void *)(i + 1));
        pthread_join(thread, NULL);
    }
}

static void upload(unsigned distinct)
{
    static uint64_t words[MIB / sizeof(uint64_t)];
    for (unsigned i = 0; i < count; i++) {
        uint64_t state = i % distinct + 1;
        for (size_t k = 0; k < sizeof words / sizeof *words; k++)
            words[k] = state = state * 6364136223846793005 + 1442695040888963407;
        cuMemcpyHtoD(DEVICE, words, sizeof words); // UPLOADS
    }
}

static void same_uploads(void)
{
    upload(1);
}

static void distinct_uploads(void)
{
    upload(count);
}

static void move_pointers(void)
{
    CUdeviceptr node[2] = {0, count};
    cuMemAlloc(&node[0], sizeof node);
    cuMemcpyDtoH(node, DEVICE, sizeof node);
    cuMemcpyHtoD(DEVICE, node, sizeof node);
}

// Every pointer is null, wild, or runs into an unmapped page.
static void bad_pointers(void)
{
    char *page =
        mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + PAGE, PAGE);
    memset(page, 0x7e, PAGE);
    memcpy(page + PAGE - 64, (const uint32_t[]){0xba55ed50, 0x100001}, 8);
    memcpy(page + PAGE - 128, (const char[]){0x7f, 'E', 'L', 'F'}, 4);
    memcpy(page + PAGE - 192, (const uint32_t[]){0x466243b1, 2}, 8);
    void *pointers[] = {NULL,
                        (void *)8,
                        (void *)-8,
                        page + PAGE,
                        page + PAGE - 3,
                        page + PAGE - 64,
                        page + PAGE - 128,
                        page + PAGE - 192};
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++) {
        void *bad = pointers[i];
        CUlaunchConfig config = {.attrs = bad, .numAttrs = UINT32_MAX};
        printf("%d ", cuMemcpyHtoD(0, bad, SIZE_MAX - i));
        printf("%d ", cuModuleLoadData(bad, bad));
        printf("%d ", cuModuleGetFunction(bad, bad, bad));
        printf("%d ", cuLaunchKernelEx(bad, bad, bad, bad));
        printf("%d\n", cuLaunchKernelEx(&config, bad, bad, bad));
    }
}

static void crash(void)
{
    calls();
    cuMemcpyHtoD(1, (void *)8, 4); // CRASHES
}

static void crash_on_output(void)
{
    cuMemAlloc((CUdeviceptr *)8, 4);
}

static void end_by_abort(void)
{
    calls();
    abort();
}

static void end_at_once(void)
{
    calls();
    _exit(7);
}

static int say_so_and_wait(void)
{
    dprintf(STDOUT_FILENO, "waiting\n");
    return getchar();
}

static void hang(void)
{
    calls();
    cuStreamSynchronize((CUstream)say_so_and_wait); // HANGS
    calls();
    puts("done");
}

static void fork_child(void)
{
    calls();
    if (fork() == 0) {
        cuMemsetD32(DEVICE + 1, 0, 1);
        _exit(0);
    }
    wait(NULL);
    closefrom(3);
    usleep(100000);
    calls();
}

static void fail_in_child(void)
{
    calls();
    pid_t child = fork();
    if (child == 0) {
        cuMemsetD32(DEVICE, 0, 1);
        _exit(cuMemcpyHtoD(0, &count, 1) && count);
    }
    int status;
    waitpid(child, &status, 0);
    exit(WEXITSTATUS(status));
}

// Many ranges come and go before the driver is started, inside one that stays open.
static void annotate_early(void)
{
    printf("%d\n", nvtxRangePushA("outer"));
    for (unsigned i = 0; i < count; i++) {
        nvtxRangePushA("early");
        nvtxRangePop();
    }
    nvtxRangePushA("inner");
}

static void *end_range(void *range)
{
    nvtxRangePop(); // this thread has pushed nothing
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void annotate(void)
{
    nvtxRangePop();
    nvtxRangeId_t range = nvtxRangeStartW(L"größe");
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &range);
    pthread_join(thread, NULL);
    nvtxMarkA(NULL);
    nvtxMarkEx(NULL);
}

static void unknown_call(void)
{
    cuCtxResetPersistingL2Cache();
}

static void *work_on(void *unused)
{
    usleep(100000);
    closefrom(3);
    usleep(300000);
    calls();
    exit(unused != NULL);
}

static void main_thread_ends(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work_on, NULL);
    // The main thread's ring goes to the next thread, which then needs no descriptor.
    pthread_exit(NULL);
}

static int join_a_thread(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)DEVICE);
    return pthread_join(thread, NULL);
}

static int count_on_a_thread(void)
{
    return join_a_thread(count_up);
}

static void calls_in_a_wait(void)
{
    cuStreamSynchronize((CUstream)count_on_a_thread);
}

static void *exit_well(void *unused)
{
    (void)unused;
    exit(0);
}

static int exit_on_a_thread(void)
{
    return join_a_thread(exit_well);
}

static void exit_in_a_wait(void)
{
    cuStreamSynchronize((CUstream)exit_on_a_thread);
}

static void load_file(void)
{
    cuModuleLoad(&(CUmodule){NULL}, "/dev/null");
}

static void launch_twice(void)
{
    static char kernel[] = "_Z1kPPfl";
    void *values[] = {&(uint64_t){0}, &(uint64_t){1}};
    setenv("FAKE_PARAMETERS_FAIL", "1", 1);
    for (int i = 0; i < 2; i++) {
        cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, values, NULL);
        unsetenv("FAKE_PARAMETERS_FAIL");
    }
}

static void finalize(void)
{
    cuptiFinalize();
    end_at_once();
}

static void finalize_by_name(void)
{
    ((CUptiResult(*)(void))dlsym(RTLD_DEFAULT, "cuptiFinalize"))();
    calls();
}

static void count_devices(void)
{
    cuDeviceGetCount(&(int){0});
    abort();
}

// The tracer is loaded first, as the other user may not be able to read it.
static void become_other_user(void)
{
    enum { NOBODY = 65534 };
    dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    if (setuid(NOBODY) != 0)
        exit(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"calls", calls},
        {"two-callers", two_callers},
        {"announce", announce},
        {"threads", threads},
        {"brief-threads", brief_threads},
        {"same-uploads", same_uploads},
        {"distinct-uploads", distinct_uploads},
        {"move-pointers", move_pointers},
        {"bad-pointers", bad_pointers},
        {"crash", crash},
        {"crash-on-output", crash_on_output},
        {"abort", end_by_abort},
        {"exit", end_at_once},
        {"hang", hang},
        {"fork", fork_child},
        {"fail-in-child", fail_in_child},
        {"annotate", annotate},
        {"unknown-call", unknown_call},
        {"main-thread-ends", main_thread_ends},
        {"calls-in-a-wait", calls_in_a_wait},
        {"exit-in-a-wait", exit_in_a_wait},
        {"load-file", load_file},
        {"launch-twice", launch_twice},
        {"finalize", finalize},
        {"finalize-by-name", finalize_by_name},
        {"count-devices", count_devices},
        {"other-user", calls},
    };
    count = argc > 2 ? strtoul(argv[2], NULL, 10) : 3;
    if (argc > 1 && strcmp(argv[1], "annotate") == 0)
        annotate_early();
    if (argc > 1 && strcmp(argv[1], "other-user") == 0)
        become_other_user();
    cuInit(0);
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
