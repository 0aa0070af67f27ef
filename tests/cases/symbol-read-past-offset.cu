// The second read of a symbol starts at an offset and runs past its end.
// expect: 1
// facts: history 256 192 128
// kind: symbol-too-small
#include "case.h"

__device__ float history[64];

int main() {
    float host[64];
    CHECK(cudaMemcpyFromSymbolAsync(host, history, 128, 0));
    CHECK(cudaMemcpyFromSymbolAsync(host, history, 128, 192)); // FAILS
    puts("ok");
    return 0;
}
