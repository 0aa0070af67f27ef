// Plain device memory is prefetched.
// expect: 1
// facts: devPtr managed
// kind: not-managed
#include "case.h"

int main() {
    int *values;
    CHECK(cudaMalloc(&values, 4096)); // CAUSE
    CHECK(cudaMemPrefetchAsync(values, 4096, {cudaMemLocationTypeDevice, 0}, 0)); // FAILS
    puts("ok");
    return 0;
}
