// Words are set two bytes into a buffer.
// expect: 1
// facts: dstDevice 4
// kind: memset-misaligned
#include "driver.h"

int main(void) {
    start_driver();
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, 4096));
    CHECK(cuMemsetD32(buffer + 2, 7, 16)); // FAILS
    puts("ok");
    return 0;
}
