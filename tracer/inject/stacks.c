#include "tracer/inject/stacks.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/unwinder.h"
#include "tracer/inject/frameworks/modules.h"
#include "tracer/inject/frameworks/nccl.h"
#include "tracer/inject/frameworks/torch.h"
#include "tracer/inject/python.h"

enum { MOST_NATIVE_FRAMES = 64, MOST_PYTHON_FRAMES = 64, LONGEST_PYTHON_TEXT = 1024 };

// Each frame costs time, and the outer ones are then a framework's dispatcher and the interpreter.
enum { NATIVE_FRAMES_UNDER_PYTHON = 32 };

static int (*unwind)(void **addresses, int capacity);
static atomic_ullong modules_sent; // how many loads the collector knows of
static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;

bool stacks_start(void)
{
    void *library = unwinder_open();
    unwind = library ? dlsym(library, "unw_backtrace") : NULL;
    python_start();
    return unwind != NULL;
}

void stacks_start_again(void)
{
    modules_sent = 0;
    pthread_mutex_init(&modules_lock, NULL);
}

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = module->dlpi_adds;
    return 1;
}

static int send_module(struct dl_phdr_info *module, size_t size, void *thread)
{
    (void)size;
    struct span extent = modules_extent(module);
    struct record_module record = {module->dlpi_addr, extent.start, extent.end};
    char resolved[PATH_MAX];
    const char *path = module->dlpi_name;
    if (path[0] != '/' && realpath(path[0] ? path : "/proc/self/exe", resolved))
        path = resolved;
    channel_send(thread, RECORD_MODULE, &record, sizeof record, path, strlen(path));
    return 0;
}

static void send_new_modules(struct traced_thread *thread)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == atomic_load(&modules_sent))
        return;
    pthread_mutex_lock(&modules_lock);
    dl_iterate_phdr(send_module, thread);
    nccl_attach();
    atomic_store(&modules_sent, loads);
    pthread_mutex_unlock(&modules_lock);
}

static void send_stack(struct traced_thread *thread, const struct record_stack *record,
                       void *const *native, const struct python_frame *python)
{
    char *next = mempcpy(thread->scratch, native, record->native_count * sizeof *native);
    for (uint32_t i = 0; i < record->python_count; i++) {
        int32_t line = python_line(&python[i]);
        next = mempcpy(next, &line, sizeof line);
        next += python_text(python[i].file, next, LONGEST_PYTHON_TEXT);
        next += python_text(python[i].function, next, LONGEST_PYTHON_TEXT);
    }
    channel_send(thread, RECORD_STACK, record, sizeof *record, thread->scratch,
                 next - thread->scratch);
}

static void note_nccl(struct record_stack *record, void *const *native)
{
    record->key = (record->key & ~STACK_IN_NCCL) |
                  (nccl_holds_any(native, record->native_count) ? STACK_IN_NCCL : 0);
}

static void send_if_new(struct traced_thread *thread, struct record_stack *record,
                        void *const *native, const struct python_frame *python)
{
    uint64_t *pair = &thread->known_stacks[record->key % KNOWN_STACKS & ~(uint64_t)1];
    note_nccl(record, native);
    if (pair[0] == record->key || pair[1] == record->key)
        return;
    send_new_modules(thread);
    // NCCL may be one of those.
    note_nccl(record, native);
    send_stack(thread, record, native, python);
    pair[1] = pair[0];
    pair[0] = record->key;
}

// Not inlined, so that its lists of addresses lie below `base`.
__attribute__((noinline)) static uint64_t
unwind_stack(struct traced_thread *thread, const uintptr_t *base, const void *return_address)
{
    void *native[MOST_NATIVE_FRAMES];
    struct python_frame python[MOST_PYTHON_FRAMES];
    struct record_stack record = {.forward = torch_forward_stack(),
                                  .python_count = python_stack(python, MOST_PYTHON_FRAMES)};
    int most = record.python_count ? NATIVE_FRAMES_UNDER_PYTHON : MOST_NATIVE_FRAMES;
    int unwound = unwind ? unwind(native, most) : 0;
    record.native_count = unwound > 0 ? unwound : 0;
    record.key = hash_bytes(native, record.native_count * sizeof *native, record.forward);
    if (record.python_count)
        record.key ^= hash_bytes(python, record.python_count * sizeof *python, 0);
    send_if_new(thread, &record, native, python);

    // One native stack can stand under many Python stacks.
    const uintptr_t *top = python_is_present() ? NULL : channel_stack_top();
    if (!top)
        return record.key;
    size_t own = 0;
    while (own < record.native_count && native[own] != return_address)
        own++;
    stack_memo_offer(&thread->stack_memo, base, top, native + own, record.native_count - own,
                     record.key);
    return record.key;
}

uint64_t stacks_capture_python(struct traced_thread *thread)
{
    struct python_frame python[MOST_PYTHON_FRAMES];
    struct record_stack record = {.forward = torch_forward_stack(),
                                  .python_count = python_stack(python, MOST_PYTHON_FRAMES)};
    if (!record.python_count)
        return record.forward;
    record.key = hash_bytes(python, record.python_count * sizeof *python, record.forward);
    send_if_new(thread, &record, (void *[]){NULL}, python);
    return record.key;
}

__attribute__((noinline)) uint64_t stacks_capture(struct traced_thread *thread)
{
    const uintptr_t *base = __builtin_frame_address(0);
    uint64_t key = stack_memo_find(&thread->stack_memo, base);
    return key ? key : unwind_stack(thread, base, __builtin_return_address(0));
}
