// A histogram of ints is cleared with the size it would have if its bins were doubles.
// expect: 1
// facts: 3000 6000
// kind: allocation-too-small
#include <vector>
#include "case.h"

__global__ void tally(int *bins, int bin_count, const int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[values[i] % bin_count], 1);
}

int main() {
    const int n = 8192, bin_count = 750;
    std::vector<int> host(n);
    for (int i = 0; i < n; i++) host[i] = i * 31;

    int *values, *bins;
    double *density;
    CHECK(cudaMalloc(&values, n * sizeof(int)));
    CHECK(cudaMalloc(&bins, bin_count * sizeof(int))); // CAUSE
    CHECK(cudaMalloc(&density, bin_count * sizeof(double)));
    CHECK(cudaMemcpy(values, host.data(), n * sizeof(int), cudaMemcpyHostToDevice));
    CHECK(cudaMemset(density, 0, bin_count * sizeof(double)));
    CHECK(cudaMemset(bins, 0, bin_count * sizeof(double))); // FAILS

    tally<<<n / 256, 256>>>(bins, bin_count, values, n);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(density));
    CHECK(cudaFree(bins));
    CHECK(cudaFree(values));
    puts("ok");
    return 0;
}
