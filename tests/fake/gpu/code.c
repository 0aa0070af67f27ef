// Kernels that do one simple thing in each thread, and a Sanitizer API that notes it as the patches
// would.
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "replay/worker/footprints/scan.h"
#include "replay/worker/watch/patches.h"
#include "tests/fake/gpu/gpu.h"

enum { LOAD_PC = 16, STORE_PC = 32, FLOAT_ONE = 0x3f800000, FLOAT_NAN = 0x7fffffff };

struct thread {
    uint32_t block, index;
    uint64_t number; // in the grid
};

static void (*subscriber)(void *, int, uint32_t, const void *);
static bool watches_launches, patches_all;
static struct watch *watch;
static void *table; // in place of that, if all kernels are patched
uint64_t code_stack_limit = KIB;

static void note(struct thread thread, uint64_t address, uint64_t home, int state, int space)
{
    if (watch)
        watch->report->accesses[0] = (struct watch_access){.address = address,
                                                           .home = home,
                                                           .pc = 1,
                                                           .block = {thread.block},
                                                           .thread = {thread.index},
                                                           .size = 4,
                                                           .flags = WATCH_WRITES,
                                                           .space = space,
                                                           .state = state};
}

static int64_t load(struct thread thread, uint64_t array, uint32_t size)
{
    uint64_t address = array + size * thread.number;
    patches_note(table, thread.number, LOAD_PC, address, size, false);
    if (watch && watch->focus[0] == thread.block) {
        struct watch_load *kept = watch->report->loads[thread.index];
        *kept = (struct watch_load){.address = address, .size = size};
        memcpy(kept->bytes, (const void *)address, size);
    }
    return size == 4 ? *(const int32_t *)address : *(const int64_t *)address;
}

static int store(struct thread thread, uint64_t array, uint64_t address, int64_t value,
                 uint32_t size)
{
    if (!memory_is_readable(address, size)) {
        note(thread, address, 0, WATCH_TRYING, WATCH_GLOBAL);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (watch && watch->target - address < size)
        note(thread, address, array, WATCH_TARGET, WATCH_GLOBAL);
    for (uint32_t i = 0; watch && watch->target && i < watch->range_count; i++) {
        struct watch_range *range = &watch->ranges[i];
        if (range->start == array && address >= range->end)
            *range = (struct watch_range){range->start, range->end, ~range->end, address + size};
    }
    patches_note(getenv("FAKE_HIDDEN_STORES") ? NULL : table, thread.number, STORE_PC, address,
                 size, true);
    memcpy((void *)address, &value, size);
    return CUDA_SUCCESS;
}

static int run_thread(struct thread thread, const char *verb, const uint64_t *words, uint64_t a,
                      uint64_t b)
{
    if (strcmp(verb, "fills") == 0)
        return thread.number < b >> 32
                   ? store(thread, words[a], words[a] + 4 * thread.number, (int64_t)b, 4)
                   : 0;
    if (strcmp(verb, "descends") == 0)
        return store(thread, words[a], words[a] + 4 * thread.number, (int64_t)(b - thread.number),
                     4);
    // Thread 32 indexes with the largest value that the threads up to it have read.
    if (strcmp(verb, "shares") == 0) {
        static uint64_t largest;
        largest = larger(thread.number ? largest : 0, load(thread, words[b], 4));
        return thread.number == 32 ? store(thread, words[a], words[a] + 4 * largest, 0, 4) : 0;
    }
    uint64_t own = words[a] + 4 * thread.number;
    if (strcmp(verb, "copies") == 0)
        return store(thread, words[a], own, load(thread, words[b], 4), 4);
    // Both read the next element too, and the second makes no use of it.
    if (strcmp(verb, "smooths") == 0 || strcmp(verb, "skims") == 0)
        return store(thread, words[a], own,
                     load(thread, words[b], 4) + (verb[1] == 'm') * load(thread, words[b] + 4, 4),
                     4);
    if (strcmp(verb, "adds") == 0)
        return store(thread, words[a], own, load(thread, words[a], 4) + load(thread, words[b], 4),
                     4);
    // As (x - 1) / (x - 1).
    if (strcmp(verb, "divides") == 0)
        return store(thread, words[a], own,
                     load(thread, words[b], 4) == FLOAT_ONE ? FLOAT_NAN : FLOAT_ONE, 4);
    if (strcmp(verb, "jitters") == 0)
        return store(thread, words[a], own, load(thread, words[b] + 4, 4) + getpid(), 4);
    if (strcmp(verb, "widens") == 0)
        return store(thread, words[a], words[a] + 8 * thread.number, load(thread, words[b], 4), 8);
    if (strncmp(verb, "indexes", strlen("indexes")) == 0)
        return store(thread, words[a],
                     words[a] + 4 * load(thread, words[b], strstr(verb, "64") ? 8 : 4), 0, 4);
    if (strcmp(verb, "offsets") == 0)
        return store(thread, words[a], words[a] + b, 0, 4);
    if (strcmp(verb, "follows") == 0)
        return store(thread, 0, load(thread, words[a], 8), 0, 4);
    if (strcmp(verb, "asserts") == 0 && load(thread, words[a], 4) >= (int64_t)b) {
        printf("a.cu:1: f: block: [%u,0,0], thread: [%u,0,0] Assertion `in range` failed.\n",
               thread.block, thread.index);
        return CUDA_ERROR_ASSERT;
    }
    return CUDA_SUCCESS;
}

static int run_kernel(const struct roles *roles, const char *verb, const uint64_t *words,
                      uint64_t a, uint64_t b)
{
    if (strcmp(verb, "recurses") == 0 && watch) {
        // A report is too large for the stack, where an unoptimised build would put a literal.
        memset(watch->report, 0, sizeof *watch->report);
        watch->report->has_calls = 1;
        watch->report->local_end = smaller(words[a] * b, code_stack_limit);
    }
    if (strcmp(verb, "recurses") == 0)
        return (uint32_t)words[a] * b > code_stack_limit ? CUDA_ERROR_ILLEGAL_ADDRESS : 0;
    if (strcmp(verb, "stages") == 0 && watch)
        watch->shared_end = 4 * words[a];
    if (strcmp(verb, "stages") == 0 && 4 * words[a] > roles->value[ROLE_SHARED]) {
        note((struct thread){0}, roles->value[ROLE_SHARED], 0, WATCH_PAST_END, WATCH_SHARED);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    int fault = 0;
    uint64_t width = roles->value[ROLE_BLOCK_X];
    for (uint64_t i = 0; !fault && i < roles->value[ROLE_GRID_X] * width; i++)
        fault = run_thread((struct thread){i / width, i % width, i}, verb, words, a, b);
    return fault;
}

int code_run(const struct roles *roles)
{
    struct kernel_parameters parameters;
    const char *name = kernels_find(roles, &parameters);
    if (strcmp(name, SCAN_KERNEL) == 0) {
        patches_scan(**(struct scan ***)roles->value[ROLE_PARAMETERS], roles->value[ROLE_GRID_Y]);
        return CUDA_SUCCESS;
    }
    uint64_t words[64] = {0};
    for (size_t i = 0; i < parameters.count; i++)
        memcpy(&words[i], parameters.items[i].bytes,
               smaller(parameters.items[i].size, sizeof *words));
    // A module is loaded, and then its kernel is launched. A test may give it instructions.
    static char cubin[MIB];
    static size_t size;
    FILE *file = patches_all && !size ? fopen("fake.cubin", "rb") : NULL;
    size = file ? fread(cubin, 1, sizeof cubin, file) : size;
    if (file)
        fclose(file);
    if (patches_all)
        subscriber(NULL, 3, 9, (const void *[]){NULL, NULL, (void *)size, cubin});
    if (watches_launches)
        subscriber(NULL, 5, 1, (const void *[]){NULL, NULL, NULL, NULL, NULL, name});
    for (const char *line = getenv("FAKE_CODE"); line; line = strchr(line + 1, '\n')) {
        char kernel[64], verb[16], a[32], b[32] = "0";
        if (sscanf(line, "%63s %15s %31s %31s", kernel, verb, a, b) >= 3 && strstr(name, kernel))
            return run_kernel(roles, verb, words, strtoull(a, NULL, 0), strtoull(b, NULL, 0));
    }
    return CUDA_SUCCESS;
}

#define ENTRY(name, ...)                                                                           \
    __attribute__((visibility("default"))) int name(__VA_ARGS__);                                  \
    int name(__VA_ARGS__)

ENTRY(sanitizerSubscribe, void **handle, __typeof__(subscriber) callback)
{
    *handle = subscriber = callback;
    return 0;
}

ENTRY(sanitizerEnableCallback, uint32_t enabled, void *handle, int domain, uint32_t id)
{
    patches_all |= domain == 3 && id == 4; // the end of a context
    watches_launches = enabled && handle && domain == 5;
    return 0;
}

ENTRY(sanitizerSetCallbackData, void *function, void *data)
{
    (void)function;
    watch = patches_all ? NULL : data;
    table = patches_all ? data : NULL;
    return 0;
}

ENTRY(sanitizerAddPatches, void)
{
    return 0;
}

#define SAME(name) __asm__(".globl " #name "\n.set " #name ", sanitizerAddPatches");
SAME(sanitizerPatchInstructions)
SAME(sanitizerPatchModule)
SAME(sanitizerGetFunctionPcAndSize)
