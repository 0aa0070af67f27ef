// Each side of a block is allowed, and their product is not.
// expect: 1
// facts: 4096 1024
// kind: block-too-large
#include "case.h"

__global__ void fill(int *values) {
    values[threadIdx.x] = 1;
}

int main() {
    int *values;
    CHECK(cudaMalloc(&values, 4096));
    fill<<<1, dim3(64, 64)>>>(values); // FAILS
    CHECK(cudaGetLastError());
    puts("ok");
    return 0;
}
