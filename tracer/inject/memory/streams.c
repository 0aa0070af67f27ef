#include "tracer/inject/memory/streams.h"

#include <sched.h>

#include "base/driver.h"
#include "schema/api/native.h"
#include "tracer/inject/peek.h"

#define LONGEST_WAIT (2 * SECOND)

static atomic_int captures; // at least as many as are under way

uint64_t streams_of_call(const struct api *api, const void *parameters)
{
    return api_stream(api, native_role(api, ROLE_STREAM, parameters, peek));
}

uint64_t streams_identity(const struct traced_thread *thread, uint64_t stream)
{
    if (stream == (uintptr_t)CU_STREAM_PER_THREAD)
        return (uintptr_t)thread;
    return stream == (uintptr_t)CU_STREAM_LEGACY ? 0 : stream;
}

void streams_count_captures(const struct api *api, int code)
{
    if (!code && api->effect == EFFECT_BEGIN_CAPTURE)
        atomic_fetch_add(&captures, 1);
    else if ((!code || code == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) &&
             api->effect == EFFECT_END_CAPTURE)
        atomic_fetch_sub(&captures, 1);
}

bool streams_may_capture(void)
{
    return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

bool streams_is_capturing(uint64_t stream, uint64_t *graph)
{
    *graph = 0;
    if (!streams_may_capture())
        return false;
    CUstreamCaptureStatus status;
    CUresult result =
        driver.capture_info((CUstream)stream, &status, NULL, (CUgraph *)graph, NULL, NULL);
    return result != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool streams_wait(uint64_t stream)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult result;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (int64_t end = clock_now() + LONGEST_WAIT;
         (result = driver.cuStreamQuery((CUstream)stream)) == CUDA_ERROR_NOT_READY &&
         clock_now() < end;)
        sched_yield();
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return result == CUDA_SUCCESS;
}
