// A download whose direction is inferred is longer than its pinned target.
// expect: 1
// facts: 1000 8000
// kind: allocation-too-small
#include "case.h"

int main() {
    char *staging, *device;
    CHECK(cudaMalloc(&device, 8000));
    CHECK(cudaMemset(device, 1, 8000));
    CHECK(cudaHostAlloc(&staging, 1000, cudaHostAllocDefault)); // CAUSE
    CHECK(cudaMemcpyAsync(staging, device, 8000, cudaMemcpyDefault)); // FAILS
    puts("ok");
    return 0;
}
