// A kernel is launched with more threads per block than its launch bounds allow.
// expect: 1
// facts: clamp_levels 192 384
// kind: launch-bounds
#include <vector>
#include "case.h"

__global__ void amplify(float *levels, float gain) {
    levels[blockIdx.x * blockDim.x + threadIdx.x] *= gain;
}

__global__ void __launch_bounds__(192) clamp_levels(float *levels, float ceiling) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    levels[i] = fminf(levels[i], ceiling);
}

int main() {
    const int blocks = 10, threads = 384;
    const size_t bytes = blocks * threads * sizeof(float);
    std::vector<float> host(blocks * threads, 0.7f);

    float *levels, *dry;
    CHECK(cudaMalloc(&levels, bytes));
    CHECK(cudaMalloc(&dry, bytes));
    CHECK(cudaMemcpy(levels, host.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(dry, levels, bytes, cudaMemcpyDeviceToDevice));

    amplify<<<blocks, threads>>>(levels, 2.0f);
    CHECK(cudaGetLastError());
    clamp_levels<<<blocks, threads>>>(levels, 1.0f); // FAILS
    CHECK(cudaGetLastError());

    CHECK(cudaMemcpy(host.data(), levels, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(dry));
    CHECK(cudaFree(levels));
    puts("ok");
    return 0;
}
