// A device-to-host copy reads from the host mirror of a buffer instead of its device side.
// expect: 1
// facts:
// kind: host-pointer
#include <vector>
#include "case.h"

struct Mirrored {
    int *host;
    int *device;
};

__global__ void square(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] *= values[i];
}

int main() {
    const int n = 900;
    const size_t bytes = n * sizeof(int);
    std::vector<int> input(n, 3), result(n);

    int *workspace;
    CHECK(cudaMalloc(&workspace, 8192));
    CHECK(cudaMemset(workspace, 0, 8192));

    Mirrored values = {input.data(), nullptr};
    CHECK(cudaMalloc(&values.device, bytes));
    CHECK(cudaMemcpy(values.device, values.host, bytes, cudaMemcpyHostToDevice));
    square<<<(n + 127) / 128, 128>>>(values.device, n);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(result.data(), values.host, bytes, cudaMemcpyDeviceToHost)); // FAILS

    CHECK(cudaFree(values.device));
    CHECK(cudaFree(workspace));
    puts("ok");
    return 0;
}
