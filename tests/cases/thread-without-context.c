// A loader thread uses the driver API without making any context current.
// expect: 201
// facts:
// kind: no-context
#include <cuda.h>
#include <pthread.h>
#include "case.h"

static float batch[2000];
static CUdeviceptr prefetched;

static void *prefetch(void *unused) {
    (void)unused;
    CHECK(cuMemAlloc(&prefetched, sizeof batch)); // FAILS
    CHECK(cuMemcpyHtoD(prefetched, batch, sizeof batch));
    return NULL;
}

int main(void) {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));

    CUdeviceptr active, losses;
    CHECK(cuMemAlloc(&active, sizeof batch));
    CHECK(cuMemAlloc(&losses, 64 * sizeof(float)));
    CHECK(cuMemcpyHtoD(active, batch, sizeof batch));
    CHECK(cuMemsetD32(losses, 0, 64));

    pthread_t loader;
    pthread_create(&loader, NULL, prefetch, NULL);
    pthread_join(loader, NULL);

    CHECK(cuMemcpyDtoD(active, prefetched, sizeof batch));
    CHECK(cuDevicePrimaryCtxRelease(device));
    puts("ok");
    return 0;
}
