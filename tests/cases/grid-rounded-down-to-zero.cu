// The block count of a template kernel is rounded down, to nothing for a short input.
// expect: 1
// facts: scale 0
// kind: launch-empty
#include "case.h"

template <typename T>
__global__ void scale(T *values, T factor) {
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

int main() {
    const int n = 100;
    double *values;
    CHECK(cudaMalloc(&values, n * sizeof(double)));
    scale<<<n / 256, 256>>>(values, 2.0); // FAILS
    CHECK(cudaPeekAtLastError());
    puts("ok");
    return 0;
}
