// A kernel's shared memory limit is raised above what the device has.
// expect: 1
// facts: tile 400000
// kind: shared-memory-too-large
#include "case.h"

__global__ void tile(int *out) {
    extern __shared__ int staged[];
    out[0] = staged[0];
}

int main() {
    const cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    CHECK(cudaFuncSetAttribute(tile, limit, 400000)); // FAILS
    puts("ok");
    return 0;
}
