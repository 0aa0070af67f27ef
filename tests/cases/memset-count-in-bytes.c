// A 32-bit memset on the per-thread stream is given a count of bytes, not of values.
// expect: 1
// facts: 4096 16384
// kind: allocation-too-small
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "driver.h"

int main(void) {
    start_driver();
    CUdeviceptr counts, other;
    CHECK(cuMemAlloc(&counts, 4096)); // CAUSE
    CHECK(cuMemAlloc(&other, 65536));
    CHECK(cuMemsetD32Async(other, 0, 65536 / 4, NULL));
    CHECK(cuMemsetD32Async(counts, 0, 4096, NULL)); // FAILS
    puts("ok");
    return 0;
}
