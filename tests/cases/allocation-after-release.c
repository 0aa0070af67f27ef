// The last reference to the primary context is released while it is still current.
// expect: 709
// facts: destroyed
// kind: context-ended
#include "driver.h"

int main(void) {
    start_driver();
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, 256));
    CHECK(cuDevicePrimaryCtxRelease(0)); // CAUSE
    CHECK(cuMemAlloc(&buffer, 512)); // FAILS
    puts("ok");
    return 0;
}
