#include "tracer/inject/memory/marks.h"

#include <pthread.h>
#include <sched.h>

#include "base/driver.h"
#include "tracer/inject/memory/areas.h"

static struct area *area;
static atomic_uint_least64_t latest;

static void create(void)
{
    struct traced_thread *thread = channel_thread();
    area = thread ? areas_create(thread, sizeof(struct marks)) : NULL;
}

uint64_t marks_new_token(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create);
    return ++latest;
}

uint64_t marks_token(struct traced_thread *thread)
{
    struct open_call *call = &thread->open[thread->depth - 1];
    if (call->token)
        return call->token;
    call->token = marks_new_token();
    channel_send_note(thread, RECORD_TOKEN, call->token, "");
    return call->token;
}

uint64_t marks_latest(void)
{
    return atomic_load_explicit(&latest, memory_order_relaxed);
}

bool marks_queue(uint64_t token, uint64_t stream)
{
    return area && area_register(area) &&
           !driver.cuStreamWriteValue32((CUstream)stream,
                                        (uintptr_t)mark_of((struct marks *)area->bytes, token),
                                        (uint32_t)token, CU_STREAM_WRITE_VALUE_DEFAULT);
}

void marks_set(uint64_t token)
{
    if (area)
        atomic_store(mark_of((struct marks *)area->bytes, token), (uint32_t)token);
}

bool marks_passed(uint64_t token)
{
    return !area || mark_is_set((struct marks *)area->bytes, token);
}

void marks_await(uint64_t token, int64_t limit)
{
    for (int64_t end = clock_now() + limit; !marks_passed(token) && clock_now() < end;)
        sched_yield();
}
