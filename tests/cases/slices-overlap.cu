// A volume's height is given as half of what is copied.
// expect: 12
// facts: 4 8
// kind: slice-below-height
#include "case.h"

int main() {
    static char host[64 * 8 * 4];
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(64, 8, 4);
    CHECK(cudaMalloc3D(&copy.dstPtr, copy.extent));
    copy.srcPtr = make_cudaPitchedPtr(host, 64, 64, 4);
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy)); // FAILS
    puts("ok");
    return 0;
}
