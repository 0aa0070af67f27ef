// The driver, unlike the runtime, refuses to allocate nothing.
// expect: 1
// facts: 0
// kind: allocation-empty
#include "driver.h"

int main(void) {
    start_driver();
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, 0)); // FAILS
    puts("ok");
    return 0;
}
