// A 2D texture is created over tightly packed rows whose pitch misses the required alignment.
// expect: 1
// facts: 1000 32
// kind: texture-alignment
#include <vector>
#include "case.h"

__global__ void sample_row(float *out, cudaTextureObject_t texture, float y) {
    out[threadIdx.x] = tex2D<float>(texture, threadIdx.x + 0.5f, y);
}

int main() {
    const int width = 250, height = 60;
    const size_t row_bytes = width * sizeof(float);
    std::vector<float> host(width * height, 1.0f);

    float *terrain, *profile;
    CHECK(cudaMalloc(&terrain, row_bytes * height));
    CHECK(cudaMalloc(&profile, row_bytes));
    CHECK(cudaMemcpy(terrain, host.data(), row_bytes * height, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(profile, 0, row_bytes));

    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D.devPtr = terrain;
    resource.res.pitch2D.desc = cudaCreateChannelDesc<float>();
    resource.res.pitch2D.width = width;
    resource.res.pitch2D.height = height;
    resource.res.pitch2D.pitchInBytes = row_bytes;
    cudaTextureDesc sampling = {};
    sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr)); // FAILS

    sample_row<<<1, width>>>(profile, texture, 10.5f);
    CHECK(cudaMemcpy(host.data(), profile, row_bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFree(profile));
    CHECK(cudaFree(terrain));
    puts("ok");
    return 0;
}
