// After some handled pointer probes, a long clip is uploaded into a buffer sized for a short one.
// expect: 1
// facts: 16000 44000
// kind: allocation-too-small
#include <cuda.h>
#include <vector>
#include "case.h"

__global__ void attenuate(float *clip) {
    clip[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f;
}

static cudaMemcpyKind upload_kind(const void *source) {
    CUmemorytype type;
    CUresult probe = cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)source); // HARMLESS
    bool on_device = probe == CUDA_SUCCESS && type == CU_MEMORYTYPE_DEVICE;
    return on_device ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice;
}

int main() {
    std::vector<float> taps(64, 0.1f), short_clip(4000, 1.0f), long_clip(11000, 1.0f);
    float *filter, *clip;
    CHECK(cudaMalloc(&filter, taps.size() * sizeof(float)));
    CHECK(cudaMalloc(&clip, short_clip.size() * sizeof(float))); // CAUSE

    cudaMemcpyKind kind = upload_kind(taps.data());
    CHECK(cudaMemcpy(filter, taps.data(), taps.size() * sizeof(float), kind));
    kind = upload_kind(short_clip.data());
    CHECK(cudaMemcpy(clip, short_clip.data(), short_clip.size() * sizeof(float), kind));
    attenuate<<<short_clip.size() / 200, 200>>>(clip);
    CHECK(cudaDeviceSynchronize());

    kind = upload_kind(long_clip.data());
    CHECK(cudaMemcpy(clip, long_clip.data(), long_clip.size() * sizeof(float), kind)); // FAILS

    CHECK(cudaFree(clip));
    CHECK(cudaFree(filter));
    puts("ok");
    return 0;
}
