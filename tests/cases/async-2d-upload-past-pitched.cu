// An image is uploaded with more rows than were allocated for it.
// expect: 1
// facts: 48 400
// kind: allocation-too-small
#include <vector>
#include "case.h"

int main() {
    const int width = 100, height = 48, rows_allocated = 40;
    std::vector<float> host(width * height, 1.0f);
    cudaStream_t stream;
    float *image;
    size_t pitch;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocPitch(&image, &pitch, width * sizeof(float), rows_allocated)); // CAUSE
    const size_t row = width * sizeof(float);
    const cudaMemcpyKind up = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy2DAsync(image, pitch, host.data(), row, row, rows_allocated, up, stream));
    CHECK(cudaMemcpy2DAsync(image, pitch, host.data(), row, row, height, up, stream)); // FAILS
    puts("ok");
    return 0;
}
