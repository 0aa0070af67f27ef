// A kernel stores a pointer in device memory, which is followed after its target was freed.
// expect: 700
// facts: follow
// kind: fault-freed-pointer
#include "case.h"

__global__ void remember(float **slot, float *target) { *slot = target; }

__global__ void follow(float **slot) { (*slot)[threadIdx.x] = 1.0f; }

__global__ void idle() {}

int main() {
    float **slot, *target;
    CHECK(cudaMalloc(&slot, sizeof *slot));
    CHECK(cudaMalloc(&target, 64 << 20));
    remember<<<1, 1>>>(slot, target);
    idle<<<1, 1>>>();
    CHECK(cudaFree(target)); // CAUSE
    follow<<<1, 32>>>(slot); // FAILS
    idle<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
