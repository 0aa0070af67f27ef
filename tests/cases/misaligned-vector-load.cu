// A slice that starts one float into a buffer is read with 16-byte vector loads.
// expect: 716
// facts: sum_quads
// kind: fault-misaligned
#include <vector>
#include "case.h"

__global__ void sum_quads(float *sums, const float *values) {
    float4 quad = reinterpret_cast<const float4 *>(values)[threadIdx.x];
    sums[threadIdx.x] = quad.x + quad.y + quad.z + quad.w;
}

__global__ void subtract(float *left, const float *right) {
    left[threadIdx.x] -= right[threadIdx.x];
}

int main() {
    const int quads = 200, n = 4 * quads + 1;
    std::vector<float> host(n, 1.0f);

    float *values, *sums, *shifted_sums;
    CHECK(cudaMalloc(&values, n * sizeof(float)));
    CHECK(cudaMalloc(&sums, quads * sizeof(float)));
    CHECK(cudaMalloc(&shifted_sums, quads * sizeof(float)));
    CHECK(cudaMemcpy(values, host.data(), n * sizeof(float), cudaMemcpyHostToDevice));

    sum_quads<<<1, quads>>>(sums, values);
    sum_quads<<<1, quads>>>(shifted_sums, values + 1); // FAILS
    subtract<<<1, quads>>>(sums, shifted_sums);
    CHECK(cudaMemcpy(host.data(), sums, quads * sizeof(float), cudaMemcpyDeviceToHost));

    CHECK(cudaFree(shifted_sums));
    CHECK(cudaFree(sums));
    CHECK(cudaFree(values));
    puts("ok");
    return 0;
}
