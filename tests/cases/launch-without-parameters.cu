// A kernel that takes a parameter is given none.
// expect: 1
// facts: fill
// kind: launch-parameters
#include "case.h"

__global__ void fill(int *values) {
    values[threadIdx.x] = 1;
}

int main() {
    CHECK(cudaLaunchKernel((void *)fill, 1, 32, NULL)); // FAILS
    puts("ok");
    return 0;
}
