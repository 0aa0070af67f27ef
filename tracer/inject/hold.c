#include "tracer/inject/hold.h"

#include <unistd.h>

enum { PAUSE_MICROSECONDS = 100 };

static _Atomic pid_t holder; // a forked process inherits the value, and not the thread

void hold_enter(struct traced_thread *thread)
{
    for (;;) {
        atomic_store(&thread->is_in_call, true);
        if (!atomic_load(&holder) || atomic_load(&holder) != getpid())
            return;
        atomic_store(&thread->is_in_call, false);
        while (atomic_load(&holder))
            usleep(PAUSE_MICROSECONDS);
    }
}

void hold_leave(struct traced_thread *thread)
{
    atomic_store_explicit(&thread->is_in_call, false, memory_order_release);
}

bool hold_begin(struct traced_thread *thread, int64_t deadline)
{
    atomic_store(&holder, getpid());
    while (channel_other_is_in_call(thread)) {
        if (clock_now() > deadline)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    return true;
}

void hold_end(void)
{
    atomic_store(&holder, 0);
}
