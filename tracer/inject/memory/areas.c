#include "tracer/inject/memory/areas.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/driver.h"
#include "tracer/inject/descriptors.h"

static struct area areas[MOST_AREAS];
static atomic_uint count;
static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

struct area *areas_create(struct traced_thread *thread, uint64_t size)
{
    struct area *area = NULL;
    int file = descriptor_set_aside(memfd_create("cutrace-area", MFD_CLOEXEC));
    if (file < 0)
        return NULL;
    char *bytes = file_grow(file, size)
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    pthread_mutex_lock(&creating);
    if (bytes != MAP_FAILED && count < MOST_AREAS && channel_send_area(thread, file)) {
        area = &areas[count];
        area->bytes = bytes;
        area->size = size;
        area->number = count;
        count++;
    }
    pthread_mutex_unlock(&creating);
    if (bytes != MAP_FAILED && !area)
        munmap(bytes, size);
    close(file);
    return area;
}

// Another thread's capture would otherwise forbid this, and end.
static void register_relaxed(struct area *area)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUcontext context = NULL;
    CUdeviceptr on_device = 0;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    driver.cuMemHostRegister(area->bytes, area->size,
                             CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (!driver.cuMemHostGetDevicePointer(&on_device, area->bytes, 0) &&
        on_device == (uintptr_t)area->bytes && !driver.cuCtxGetCurrent(&context))
        area->context = (uintptr_t)context;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

bool area_register(struct area *area)
{
    if (area->context)
        return true;
    pthread_mutex_lock(&registering);
    if (!area->context)
        register_relaxed(area);
    pthread_mutex_unlock(&registering);
    return area->context != 0;
}

void areas_end_context(uint64_t context)
{
    for (struct area *area = areas; area < areas + count; area++) {
        if (area->context == context)
            area->context = 0;
    }
}
