#include "tracer/inject/first_call.h"

#include <unistd.h>

#include "base/driver.h"

static pid_t caller;
static atomic_bool is_open;

void first_call_start(void)
{
    caller = gettid();
    is_open = true;
}

static bool take_turn(void)
{
    return is_open && !channel_forked_from() && atomic_exchange(&is_open, false);
}

void first_call_confirm(struct traced_thread *thread)
{
    if (take_turn())
        channel_send_note(thread, RECORD_FIRST_RESULT, CUDA_SUCCESS, "");
}

void first_call_settle(struct traced_thread *thread, bool at_exit)
{
    if (!is_open || (!at_exit && gettid() != caller) || !take_turn())
        return;
    // A driver that failed to start gives the same reason again.
    CUresult before = driver.cuDeviceGetCount(&(int){0});
    CUresult again = before || at_exit ? driver.cuInit(0) : CUDA_SUCCESS;
    CUresult result = again ? again : before;
    channel_send_note(thread, RECORD_FIRST_RESULT,
                      result == CUDA_ERROR_DEINITIALIZED ? CUDA_SUCCESS : result, "");
}
