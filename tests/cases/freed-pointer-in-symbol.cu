// A device variable still points at a table that was freed.
// expect: 700
// facts: look_up table
// kind: fault-freed-pointer
#include "case.h"

__device__ float *table;

__global__ void look_up(float *out) { out[threadIdx.x] = table[threadIdx.x]; }

int main() {
    float *out, *entries;
    CHECK(cudaMalloc(&out, 128));
    CHECK(cudaMalloc(&entries, 64 << 20));
    CHECK(cudaMemcpyToSymbol(table, &entries, sizeof entries));
    look_up<<<1, 32>>>(out);
    CHECK(cudaFree(entries)); // CAUSE
    look_up<<<1, 32>>>(out); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
