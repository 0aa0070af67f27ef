// Access is granted to a whole reservation, of which half is mapped.
// expect: 1
// facts: 2097152 4194304
// kind: vmm-partly-mapped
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
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemSetAccess(base, 2 * page, &access, 1)); // FAILS
    puts("ok");
    return 0;
}
