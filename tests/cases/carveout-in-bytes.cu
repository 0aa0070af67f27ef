// A percentage is given in bytes.
// expect: 1
// facts: 49152
// kind: function-attribute
#include "case.h"

__global__ void fill(int *values) {
    values[threadIdx.x] = 1;
}

int main() {
    CHECK(cudaFuncSetAttribute(fill, cudaFuncAttributePreferredSharedMemoryCarveout, 49152)); // FAILS
    puts("ok");
    return 0;
}
