// A byte count above 2^31 is kept in an int, turns negative and is widened to an enormous size.
// expect: 2
// facts: 18446744071718584320
// kind: size-wrapped
#include <vector>
#include "case.h"

__global__ void centre(float *points, int n, float mean) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) points[i] -= mean;
}

static int matrix_bytes(size_t rows, size_t columns) {
    return rows * columns * sizeof(float);
}

int main() {
    const int n = 24000;
    std::vector<float> host(n, 2.0f);

    float *points, *norms, *distances;
    CHECK(cudaMalloc(&points, matrix_bytes(n, 1)));
    CHECK(cudaMalloc(&norms, matrix_bytes(n, 1)));
    CHECK(cudaMemcpy(points, host.data(), matrix_bytes(n, 1), cudaMemcpyHostToDevice));
    CHECK(cudaMemset(norms, 0, matrix_bytes(n, 1)));
    centre<<<(n + 255) / 256, 256>>>(points, n, 2.0f);
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaMalloc(&distances, matrix_bytes(n, n))); // FAILS

    CHECK(cudaFree(distances));
    CHECK(cudaFree(norms));
    CHECK(cudaFree(points));
    puts("ok");
    return 0;
}
