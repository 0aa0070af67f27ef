// The source and destination of a device-to-host copy are written in the wrong order.
// expect: 1
// facts:
// kind: copy-arguments-swapped
#include <vector>
#include "case.h"

__global__ void to_fahrenheit(float *out, const float *celsius, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = celsius[i] * 1.8f + 32.0f;
}

int main() {
    const int n = 3000;
    const size_t bytes = n * sizeof(float);
    std::vector<float> readings(n, 21.0f), converted(n);

    float *celsius, *backup, *fahrenheit;
    CHECK(cudaMalloc(&celsius, bytes));
    CHECK(cudaMalloc(&backup, bytes));
    CHECK(cudaMalloc(&fahrenheit, bytes));
    CHECK(cudaMemcpy(celsius, readings.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(backup, celsius, bytes, cudaMemcpyDeviceToDevice));

    to_fahrenheit<<<(n + 255) / 256, 256>>>(fahrenheit, celsius, n);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(fahrenheit, converted.data(), bytes, cudaMemcpyDeviceToHost)); // FAILS

    CHECK(cudaFree(fahrenheit));
    CHECK(cudaFree(backup));
    CHECK(cudaFree(celsius));
    puts("ok");
    return 0;
}
