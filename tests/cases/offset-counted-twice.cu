// An offset in bytes is added to a typed pointer.
// expect: 1
// facts: 8192 4096
// kind: pointer-past-allocation
#include "case.h"

int main() {
    int *values, host[8];
    CHECK(cudaMalloc(&values, 4096)); // CAUSE
    CHECK(cudaMemcpy(host, values + 512 * sizeof(int), sizeof host, cudaMemcpyDeviceToHost)); // FAILS
    puts("ok");
    return 0;
}
