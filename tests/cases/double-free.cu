// Two names end up referring to one buffer, and the buffer is freed through both.
// expect: 1
// facts:
// kind: double-free
#include <vector>
#include "case.h"

__global__ void average_pairs(float *out, const float *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 0.5f * (in[i] + in[(i + 1) % n]);
}

int main() {
    const int n = 2500;
    const size_t bytes = n * sizeof(float);
    std::vector<float> host(n, 4.0f);

    float *current, *next, *initial;
    CHECK(cudaMalloc(&current, bytes));
    CHECK(cudaMalloc(&next, bytes));
    CHECK(cudaMalloc(&initial, bytes));
    CHECK(cudaMemcpy(initial, host.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(current, initial, bytes, cudaMemcpyDeviceToDevice));

    average_pairs<<<(n + 255) / 256, 256>>>(next, current, n);
    CHECK(cudaGetLastError());
    current = next;
    CHECK(cudaMemcpy(host.data(), current, bytes, cudaMemcpyDeviceToHost));

    CHECK(cudaFree(current)); // CAUSE
    CHECK(cudaFree(initial));
    CHECK(cudaFree(next)); // FAILS
    puts("ok");
    return 0;
}
