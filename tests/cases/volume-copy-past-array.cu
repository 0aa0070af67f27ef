// A 3D copy has more slices than its array.
// expect: 1
// facts: 12 8
// kind: copy-past-array
#include <vector>
#include "case.h"

int main() {
    std::vector<float> host(16 * 16 * 12, 1.0f);
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t volume;
    CHECK(cudaMalloc3DArray(&volume, &format, make_cudaExtent(16, 16, 8))); // CAUSE
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(host.data(), 16 * sizeof(float), 16, 16);
    copy.dstArray = volume;
    copy.extent = make_cudaExtent(16, 16, 12);
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy)); // FAILS
    puts("ok");
    return 0;
}
