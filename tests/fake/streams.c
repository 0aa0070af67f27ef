// The fake driver's memory, and its queue of work.
#pragma GCC visibility push(default)
#include "tests/fake/streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RANGES = 64, MOST_QUEUED = 1 << 16, PAGE = 4096 };

static struct range {
    char *start, *on_gpu;
    size_t size;
    CUmemorytype type;
} ranges[MOST_RANGES];
static size_t range_count;

static struct {
    CUhostFn function;
    void *data;
    struct copy {
        void *target;
        const void *source;
        size_t size;
        cuuint32_t value;
    } copy;
} queue[MOST_QUEUED];
static size_t queued, finished;
bool fake_is_eager, fake_refuses;
CUgraph fake_capture;

void *fake_allocate(size_t size, CUmemorytype type)
{
    int file = memfd_create("fake", 0);
    char *wanted = (char *)0x550000000000 + (range_count << 30);
    if (ftruncate(file, (off_t)size) != 0)
        abort();
    ranges[range_count] =
        (struct range){mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
                       mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), size, type};
    close(file);
    return ranges[range_count++].start;
}

static const struct range *find(const void *address)
{
    for (const struct range *range = ranges; range < ranges + range_count; range++) {
        if ((uintptr_t)address - (uintptr_t)range->start < range->size)
            return range;
    }
    return NULL;
}

void *fake_on_gpu(const void *address, size_t size)
{
    const struct range *range = find(address);
    size_t offset = (uintptr_t)address % PAGE;
    if (range && range->type == CU_MEMORYTYPE_UNIFIED)
        madvise((char *)address - offset, size + offset, MADV_DONTNEED);
    return range ? range->on_gpu + ((const char *)address - range->start) : (void *)address;
}

// Small numbers play device addresses too.
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    const struct range *range = find((void *)ptr);
    unsigned type = range ? range->type : ptr < PAGE ? CU_MEMORYTYPE_DEVICE : 0;
    for (unsigned i = 0; i < numAttributes; i++)
        *(unsigned *)data[i] =
            attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ? type == CU_MEMORYTYPE_UNIFIED : type;
    return CUDA_SUCCESS;
}

void fake_queue(CUhostFn function, void *data)
{
    queue[queued % MOST_QUEUED].function = function;
    queue[queued++ % MOST_QUEUED].data = data;
    fake_run(fake_is_eager ? 1 : 0);
}

void fake_run(size_t most)
{
    for (; most-- && finished < queued; finished++)
        queue[finished % MOST_QUEUED].function(queue[finished % MOST_QUEUED].data);
}

static void run_copy(void *data)
{
    const struct copy *copy = data;
    memmove(fake_on_gpu(copy->target, copy->size),
            copy->source ? fake_on_gpu(copy->source, copy->size) : &copy->value, copy->size);
}

static CUresult queue_for_tracer(CUhostFn function, void *data, CUstream stream)
{
    (void)stream;
    if (!fake_refuses)
        fake_queue(function, data);
    return fake_refuses ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static CUresult queue_copy(struct copy copy, CUstream stream)
{
    queue[queued % MOST_QUEUED].copy = copy;
    return queue_for_tracer(run_copy, &queue[queued % MOST_QUEUED].copy, stream);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    return queue_for_tracer(fn, userData, hStream);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return queue_copy((struct copy){(void *)dst, (void *)src, ByteCount, 0}, hStream);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    (void)flags;
    return queue_copy((struct copy){(void *)addr, NULL, sizeof value, value}, stream);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    (void)Flags;
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

// The headers of CUDA 13 hide this variant.
CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status, const cuuint64_t *id,
                      CUgraph *graph) __asm__("cuStreamGetCaptureInfo_v2");

CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status, const cuuint64_t *id,
                      CUgraph *graph)
{
    (void)stream;
    (void)id;
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *graph = fake_capture;
    return fake_capture ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = (CUcontext)0x1000;
    return CUDA_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    return cuptiUnsubscribe(NULL);
}
