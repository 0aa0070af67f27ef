// A cooperative grid is sized from the data instead of from how many blocks can be resident.
// expect: 720
// facts: rotate_left 5000
// kind: cooperative-too-large
#include <cooperative_groups.h>
#include "case.h"

__global__ void number(int *values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i;
}

__global__ void rotate_left(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int next = values[(i + 1) % n];
    cooperative_groups::this_grid().sync();
    values[i] = next;
}

int main() {
    const int blocks = 5000, threads = 256;
    int n = blocks * threads, first;

    int *values, *status;
    CHECK(cudaMalloc(&status, 256));
    CHECK(cudaMemset(status, 0, 256));
    CHECK(cudaMalloc(&values, n * sizeof(int)));
    number<<<blocks, threads>>>(values);
    CHECK(cudaGetLastError());

    void *args[] = {&values, &n};
    CHECK(cudaLaunchCooperativeKernel((void *)rotate_left, blocks, threads, args)); // FAILS

    CHECK(cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(values));
    CHECK(cudaFree(status));
    puts("ok");
    return 0;
}
