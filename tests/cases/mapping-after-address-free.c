// A reservation is freed, and then mapped into.
// expect: 1
// facts: ptr
// kind: vmm-not-reserved
#include "driver.h"

int main(void) {
    start_driver();
    const size_t page = 2 << 20;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr base;
    CUmemGenericAllocationHandle memory;
    CHECK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
    CHECK(cuMemCreate(&memory, page, &properties, 0));
    CHECK(cuMemAddressFree(base, 2 * page)); // CAUSE
    CHECK(cuMemMap(base, page, 0, memory, 0)); // FAILS
    puts("ok");
    return 0;
}
