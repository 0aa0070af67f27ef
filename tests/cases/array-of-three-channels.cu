// An array is to hold three channels.
// expect: 20
// facts: channels
// kind: texture-format
#include "case.h"

int main() {
    cudaArray_t array;
    cudaChannelFormatDesc format = {8, 8, 8, 0, cudaChannelFormatKindUnsigned};
    CHECK(cudaMallocArray(&array, &format, 64, 64)); // FAILS
    puts("ok");
    return 0;
}
