// The pitch of a 2D copy is far above the limit of the device.
// expect: 1
// facts: 4294967296 2147483647
// kind: pitch-too-large
#include "case.h"

int main() {
    const size_t pitch = size_t{256} << 24;
    char *device, rows[16][256];
    CHECK(cudaMalloc(&device, sizeof rows));
    CHECK(cudaMemcpy2D(rows, 256, device, pitch, 256, 16, cudaMemcpyDeviceToHost)); // FAILS
    puts("ok");
    return 0;
}
