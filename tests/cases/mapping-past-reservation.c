// A physical allocation is mapped into a reservation of half its size.
// expect: 1
// facts: 4194304 2097152
// kind: vmm-past-reservation
#include "driver.h"

int main(void) {
    start_driver();
    const size_t page = 2 << 20;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr base;
    CUmemGenericAllocationHandle memory;
    CHECK(cuMemAddressReserve(&base, page, 0, 0, 0)); // CAUSE
    CHECK(cuMemCreate(&memory, 2 * page, &properties, 0));
    CHECK(cuMemMap(base, 2 * page, 0, memory, 0)); // FAILS
    puts("ok");
    return 0;
}
