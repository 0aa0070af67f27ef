// What the tracer calls for a snapshot. With FAKE_BUSY, the GPU's work never ends.
#pragma GCC visibility push(default)
#include <stdlib.h>
#include <string.h>

#include "tests/fake/streams.h"

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    (void)ctx;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    (void)Flags;
    *phEvent = (CUevent)0x2000;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION < 12050
CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent);
#endif

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    return hCtx && hEvent ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventQuery(CUevent hEvent)
{
    (void)hEvent;
    return getenv("FAKE_BUSY") ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    memcpy((void *)dst, (const void *)src, ByteCount);
    return CUDA_SUCCESS;
}
