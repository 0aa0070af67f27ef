// A whole array is copied into a constant symbol that is declared as a pointer.
// expect: 1
// facts: palette 8 1200
// kind: symbol-too-small
#include <vector>
#include "case.h"

__constant__ int *palette;
__constant__ int palette_length;

__global__ void colourise(int *pixels, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) pixels[i] = palette[pixels[i] % palette_length];
}

int main() {
    const int n = 4096, length = 300;
    std::vector<int> image(n, 7), colours(length);
    for (int i = 0; i < length; i++) colours[i] = i * 0x0101;

    int *pixels, *original;
    CHECK(cudaMalloc(&pixels, n * sizeof(int)));
    CHECK(cudaMalloc(&original, n * sizeof(int)));
    CHECK(cudaMemcpy(pixels, image.data(), n * sizeof(int), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(original, pixels, n * sizeof(int), cudaMemcpyDeviceToDevice));

    CHECK(cudaMemcpyToSymbol(palette_length, &length, sizeof length));
    CHECK(cudaMemcpyToSymbol(palette, colours.data(), length * sizeof(int))); // FAILS

    colourise<<<n / 256, 256>>>(pixels, n);
    CHECK(cudaMemcpy(image.data(), pixels, n * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(original));
    CHECK(cudaFree(pixels));
    puts("ok");
    return 0;
}
