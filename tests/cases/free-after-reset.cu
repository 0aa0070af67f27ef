// A cached buffer is freed after the shutdown code has already torn down its context.
// expect: 1
// facts:
// kind: use-after-context-end
#include <vector>
#include "case.h"

static float *cached_window;

__global__ void apply_window(float *signal, const float *window) {
    signal[blockIdx.x * blockDim.x + threadIdx.x] *= window[threadIdx.x];
}

static void shut_down() {
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaDeviceReset()); // CAUSE
}

int main() {
    const int frames = 12, length = 256;
    std::vector<float> host(frames * length, 0.5f);
    const size_t bytes = host.size() * sizeof(float);

    float *signal;
    CHECK(cudaMalloc(&signal, bytes));
    CHECK(cudaMalloc(&cached_window, length * sizeof(float)));
    CHECK(cudaMemcpy(signal, host.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(cached_window, host.data(), length * sizeof(float), cudaMemcpyHostToDevice));
    apply_window<<<frames, length>>>(signal, cached_window);
    CHECK(cudaMemcpy(host.data(), signal, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(signal));

    shut_down();
    CHECK(cudaFree(cached_window)); // FAILS
    puts("ok");
    return 0;
}
