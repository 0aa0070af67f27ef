// A reservation is freed before its mapping has ended.
// expect: 1
// facts: 2097152
// kind: vmm-still-mapped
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
    CHECK(cuMemMap(base, page, 0, memory, 0)); // CAUSE
    CHECK(cuMemAddressFree(base, 2 * page)); // FAILS
    puts("ok");
    return 0;
}
