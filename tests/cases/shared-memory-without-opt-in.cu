// A kernel asks for more than 48 KiB of dynamic shared memory without raising its limit first.
// expect: 1
// facts: reverse_segments 80000 49152
// kind: shared-memory-limit
#include <vector>
#include "case.h"

__global__ void reverse_segments(int *values, int length) {
    extern __shared__ int staged[];
    int *segment = values + blockIdx.x * length;
    for (int i = threadIdx.x; i < length; i += blockDim.x) staged[i] = segment[i];
    __syncthreads();
    for (int i = threadIdx.x; i < length; i += blockDim.x) segment[i] = staged[length - 1 - i];
}

int main() {
    const int n = 60000, narrow = 5000, wide = 20000;
    const size_t bytes = n * sizeof(int);
    std::vector<int> host(n, 1);

    int *values, *snapshot;
    CHECK(cudaMalloc(&values, bytes));
    CHECK(cudaMalloc(&snapshot, bytes));
    CHECK(cudaMemcpy(values, host.data(), bytes, cudaMemcpyHostToDevice));

    reverse_segments<<<n / narrow, 256, narrow * sizeof(int)>>>(values, narrow);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(snapshot, values, bytes, cudaMemcpyDeviceToDevice));
    reverse_segments<<<n / wide, 256, wide * sizeof(int)>>>(values, wide); // FAILS
    CHECK(cudaGetLastError());

    CHECK(cudaMemcpy(host.data(), values, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(snapshot));
    CHECK(cudaFree(values));
    puts("ok");
    return 0;
}
