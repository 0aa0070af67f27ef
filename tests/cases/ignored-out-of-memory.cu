// An allocation far larger than the device goes unchecked, and its null pointer is then cleared.
// expect: 1
// facts: 4000000000000
// kind: null-after-failed-allocation
#include <vector>
#include "case.h"

__global__ void halve(float *weights, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) weights[i] *= 0.5f;
}

int main() {
    const int n = 2048;
    const size_t vertices = 1000000;
    std::vector<float> host(n, 1.0f);

    float *weights, *adjacency = nullptr;
    int *degrees;
    CHECK(cudaMalloc(&weights, n * sizeof(float)));
    CHECK(cudaMemcpy(weights, host.data(), n * sizeof(float), cudaMemcpyHostToDevice));
    cudaMalloc(&adjacency, vertices * vertices * sizeof(float)); // CAUSE
    CHECK(cudaMalloc(&degrees, n * sizeof(int)));
    CHECK(cudaMemset(degrees, 0, n * sizeof(int)));

    halve<<<n / 256, 256>>>(weights, n);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemset(adjacency, 0, vertices * sizeof(float))); // FAILS

    CHECK(cudaFree(adjacency));
    CHECK(cudaFree(degrees));
    CHECK(cudaFree(weights));
    puts("ok");
    return 0;
}
