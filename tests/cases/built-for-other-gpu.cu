// The program was built with machine code for an older GPU, and no PTX.
// expect: 209
// facts: capability
// kind: no-code-for-gpu
// flags: -gencode arch=compute_75,code=sm_75
#include "case.h"

__global__ void clear(int *value) { *value = 0; }

int main() {
    int *value;
    CHECK(cudaMalloc(&value, sizeof *value));
    clear<<<1, 1>>>(value); // FAILS
    CHECK(cudaGetLastError());
    puts("ok");
    return 0;
}
