// A copy to a symbol is declared as going to the host.
// expect: 21
// facts: cudaMemcpyDeviceToHost
// kind: copy-direction
#include "case.h"

__device__ int table[4];

int main() {
    int host[4] = {1, 2, 3, 4};
    CHECK(cudaMemcpyToSymbol(table, host, sizeof host, 0, cudaMemcpyDeviceToHost)); // FAILS
    puts("ok");
    return 0;
}
