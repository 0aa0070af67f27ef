// Two pages are mapped of a physical allocation of one.
// expect: 801
// facts: 4194304 2097152
// kind: vmm-map-size
#include "driver.h"

int main(void) {
    start_driver();
    const size_t page = 2 << 20;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr base;
    CUmemGenericAllocationHandle memory;
    CHECK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
    CHECK(cuMemCreate(&memory, page, &properties, 0)); // CAUSE
    CHECK(cuMemMap(base, 2 * page, 0, memory, 0)); // FAILS
    puts("ok");
    return 0;
}
