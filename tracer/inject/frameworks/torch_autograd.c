// A node of the backward pass takes a sequence number when its forward operation makes it.
#include <errno.h>

#include "tracer/inject/frameworks/modules.h"
#include "tracer/inject/frameworks/torch.h"
#include "tracer/inject/stacks.h"

enum { NODES = 1 << 17, NUMBER_WORD = 3, OWNERS_OFFSET = 8 };

// By sequence number. Each thread counts for itself, so two may give out the same.
static struct node {
    _Atomic(const void *) thread;
    atomic_uint_least64_t number, stack;
} nodes[NODES];

struct shared_pointer {
    const uint64_t *object;
    char *control;
};

static uint64_t (*take_number)(void);
static void (*_Atomic current_node)(struct shared_pointer *result);

static uint64_t on_take_number(void)
{
    uint64_t number = take_number();
    int program_errno = errno;
    struct traced_thread *thread = channel_thread();
    struct node *node = &nodes[number % NODES];
    bool is_ambiguous = node->thread && node->thread != thread && node->number == number;
    uint64_t stack = thread && !is_ambiguous ? stacks_capture_python(thread) : 0;
    atomic_store_explicit(&node->stack, stack, memory_order_relaxed);
    atomic_store_explicit(&node->number, number, memory_order_relaxed);
    atomic_store_explicit(&node->thread, thread, memory_order_relaxed);
    errno = program_errno;
    return number;
}

void torch_hook_autograd(void)
{
    static const struct hook hook = {"_ZN2at15sequence_number17get_and_incrementEv", on_take_number,
                                     (void **)&take_number};
    modules_hook("libtorch_cpu.so", &hook, 1);
    if (take_number)
        current_node =
            modules_find_export("libtorch_cpu.so", "_ZN5torch8autograd16get_current_nodeEv");
}

uint64_t torch_forward_stack(void)
{
    static char untouched;
    void (*get)(struct shared_pointer *) = current_node;
    struct shared_pointer pointer = {.control = &untouched};
    if (get)
        get(&pointer);
    // A name does not spell the type of its result. One that is no std::shared_ptr is not followed.
    if (get && pointer.control == &untouched)
        current_node = NULL;
    if (!pointer.object || pointer.control == &untouched)
        return 0;
    uint64_t number = pointer.object[NUMBER_WORD];
    // The engine holds the node too, so this reference is never the last.
    atomic_fetch_sub((atomic_int *)(pointer.control + OWNERS_OFFSET), 1);
    // The node that stores a weight's gradient has no forward operation. It runs right after the
    // one that made the gradient.
    static _Thread_local uint64_t latest;
    const struct node *node = &nodes[number % NODES];
    if (number != UINT64_MAX)
        latest = node->number == number ? node->stack : 0;
    return latest;
}
