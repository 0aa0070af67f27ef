// An array is wider than the device allows.
// expect: 1
// facts: 200000
// kind: texture-too-large
#include "case.h"

int main() {
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&array, &format, 200000, 2)); // FAILS
    puts("ok");
    return 0;
}
