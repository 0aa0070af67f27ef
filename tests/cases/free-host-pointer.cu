// A result that was downloaded into malloc memory is released with the device deallocator.
// expect: 1
// facts:
// kind: host-pointer
#include "case.h"

__global__ void triangular_numbers(int *out) {
    int i = threadIdx.x;
    out[i] = i * (i + 1) / 2;
}

static int *fetch(const int *device, int n) {
    int *host = (int *)malloc(n * sizeof(int));
    CHECK(cudaMemcpy(host, device, n * sizeof(int), cudaMemcpyDeviceToHost));
    return host;
}

int main() {
    const int n = 640;
    int *numbers, *marks;
    CHECK(cudaMalloc(&numbers, n * sizeof(int)));
    CHECK(cudaMalloc(&marks, n * sizeof(int)));
    CHECK(cudaMemset(marks, 0, n * sizeof(int)));
    triangular_numbers<<<1, n>>>(numbers);
    CHECK(cudaGetLastError());
    int *result = fetch(numbers, n);

    CHECK(cudaFree(marks));
    CHECK(cudaFree(result)); // FAILS
    CHECK(cudaFree(numbers));
    puts("ok");
    return 0;
}
