// A physical allocation is created with a size that is not rounded up to the granularity.
// expect: 1
// facts: 3000000 2097152
// kind: vmm-granularity
#include <cuda.h>
#include "case.h"

int main(void) {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));

    CUdeviceptr directory;
    CHECK(cuMemAlloc(&directory, 4096));
    CHECK(cuMemsetD8(directory, 0, 4096));

    CUmemAllocationProp properties = {0};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    size_t granule;
    CHECK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));

    const size_t body_bytes = 3000000;
    CUdeviceptr base;
    CUmemGenericAllocationHandle head, body;
    CHECK(cuMemAddressReserve(&base, 4 * granule, 0, 0, 0));
    CHECK(cuMemCreate(&head, granule, &properties, 0));
    CHECK(cuMemMap(base, granule, 0, head, 0));
    CHECK(cuMemCreate(&body, body_bytes, &properties, 0)); // FAILS
    CHECK(cuMemMap(base + granule, body_bytes, 0, body, 0));

    CHECK(cuDevicePrimaryCtxRelease(device));
    puts("ok");
    return 0;
}
