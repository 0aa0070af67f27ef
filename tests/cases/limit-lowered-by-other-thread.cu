// Each thread sets a kernel's shared memory limit for itself, but the limit is shared.
// expect: 1
// facts: stage 90000 60000 thread
// kind: shared-memory-limit
#include <thread>
#include "case.h"

__global__ void stage(int *out) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = staged[threadIdx.x];
}

const cudaFuncAttribute LIMIT = cudaFuncAttributeMaxDynamicSharedMemorySize;

static void run_small(int *out) {
    CHECK(cudaFuncSetAttribute(stage, LIMIT, 60000)); // CAUSE
    stage<<<1, 32, 60000>>>(out);
}

int main() {
    int *out;
    CHECK(cudaMalloc(&out, 128));
    CHECK(cudaFuncSetAttribute(stage, LIMIT, 90000));
    std::thread(run_small, out).join();
    stage<<<1, 32, 90000>>>(out); // FAILS
    CHECK(cudaGetLastError());
    puts("ok");
    return 0;
}
