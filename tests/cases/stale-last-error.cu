// An unchecked query of a device that does not exist surfaces in the check of a valid launch.
// expect: 101
// facts:
// kind: no-such-device
#include <vector>
#include "case.h"

__global__ void negate(float *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = -values[i];
}

int main() {
    const int n = 5000;
    const size_t bytes = n * sizeof(float);
    std::vector<float> host(n, 1.0f);

    int device_count;
    cudaDeviceProp last_device = {};
    CHECK(cudaGetDeviceCount(&device_count));
    cudaGetDeviceProperties(&last_device, device_count); // FAILS

    float *values, *saved;
    CHECK(cudaMalloc(&values, bytes));
    CHECK(cudaMalloc(&saved, bytes));
    CHECK(cudaMemcpy(values, host.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(saved, values, bytes, cudaMemcpyDeviceToDevice));
    negate<<<(n + 255) / 256, 256>>>(values, n);
    CHECK(cudaGetLastError());

    CHECK(cudaMemcpy(host.data(), values, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(saved));
    CHECK(cudaFree(values));
    puts("ok");
    return 0;
}
