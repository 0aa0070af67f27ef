// A symbol is passed as a string, as old versions of CUDA allowed.
// expect: 13
// facts:
// kind: not-a-symbol
#include "case.h"

__constant__ float gain;

int main() {
    const float value = 2.0f;
    CHECK(cudaMemcpyToSymbol(gain, &value, sizeof value));
    CHECK(cudaMemcpyToSymbol((const void *)"gain", &value, sizeof value)); // FAILS
    puts("ok");
    return 0;
}
