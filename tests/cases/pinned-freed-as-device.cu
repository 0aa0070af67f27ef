// Pinned memory is released with the device deallocator.
// expect: 1
// facts: cudaFree pinned
// kind: free-wrong-function
#include "case.h"

int main() {
    float *staging, *device;
    CHECK(cudaMallocHost(&staging, 4000)); // CAUSE
    CHECK(cudaMalloc(&device, 4000));
    memset(staging, 0, 4000);
    CHECK(cudaMemcpy(device, staging, 4000, cudaMemcpyHostToDevice));
    CHECK(cudaFree(device));
    CHECK(cudaFree(staging)); // FAILS
    puts("ok");
    return 0;
}
