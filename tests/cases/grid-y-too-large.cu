// Rows are mapped to the grid's y dimension, which a large batch exceeds.
// expect: 1
// facts: scale_rows 70000 65535
// kind: grid-too-large
#include "case.h"

__global__ void scale_rows(float *rows, const float *factors) {
    rows[blockIdx.y * blockDim.x + threadIdx.x] *= factors[threadIdx.x];
}

int main() {
    const int columns = 8, small_batch = 500, large_batch = 70000;
    const float host_factors[columns] = {1, 2, 3, 4, 5, 6, 7, 8};
    const size_t bytes = large_batch * columns * sizeof(float);

    float *rows, *factors;
    CHECK(cudaMalloc(&factors, sizeof host_factors));
    CHECK(cudaMalloc(&rows, bytes));
    CHECK(cudaMemcpy(factors, host_factors, sizeof host_factors, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(rows, 0, bytes));

    scale_rows<<<dim3(1, small_batch), columns>>>(rows, factors);
    CHECK(cudaGetLastError());
    scale_rows<<<dim3(1, large_batch), columns>>>(rows, factors); // FAILS
    CHECK(cudaGetLastError());

    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(rows));
    CHECK(cudaFree(factors));
    puts("ok");
    return 0;
}
