// The host pitch of a 2D download is given in pixels instead of bytes.
// expect: 12
// facts: 300 1200
// kind: pitch-below-width
#include <vector>
#include "case.h"

__global__ void brighten(float *image, size_t pitch, float amount) {
    float *row = (float *)((char *)image + blockIdx.x * pitch);
    row[threadIdx.x] += amount;
}

int main() {
    const int width = 300, height = 80;
    const size_t row_bytes = width * sizeof(float);
    std::vector<float> host(width * height, 0.25f);

    float *image, *row_means;
    size_t pitch;
    CHECK(cudaMalloc(&row_means, height * sizeof(float)));
    CHECK(cudaMemset(row_means, 0, height * sizeof(float)));
    CHECK(cudaMallocPitch(&image, &pitch, row_bytes, height));
    CHECK(cudaMemcpy2D(image, pitch, host.data(), row_bytes, row_bytes, height, cudaMemcpyHostToDevice));

    brighten<<<height, width>>>(image, pitch, 0.1f);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy2D(host.data(), width, image, pitch, row_bytes, height, cudaMemcpyDeviceToHost)); // FAILS

    CHECK(cudaFree(image));
    CHECK(cudaFree(row_means));
    puts("ok");
    return 0;
}
