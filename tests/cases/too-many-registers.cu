// A kernel that needs many registers is launched with the largest block.
// expect: 701
// facts: convolve 1024 65536
// kind: too-many-registers
#include "case.h"

__global__ void convolve(volatile float *values) {
    float window[120];
#pragma unroll
    for (int i = 0; i < 120; i++) window[i] = values[i];
#pragma unroll
    for (int i = 0; i < 120; i++) values[i] = window[i] * window[119 - i];
}

int main() {
    float *values;
    CHECK(cudaMalloc(&values, 120 * sizeof(float)));
    convolve<<<1, 1024>>>(values); // FAILS
    CHECK(cudaGetLastError());
    puts("ok");
    return 0;
}
