// An owning wrapper is passed to a kernel by value, so the copy's destructor frees the buffer.
// expect: 1
// facts:
// kind: use-after-free
#include <vector>
#include "case.h"

struct Samples {
    float *data;
    int count;

    explicit Samples(int n) : count(n) {
        CHECK(cudaMalloc(&data, count * sizeof(float)));
    }
    ~Samples() {
        CHECK(cudaFree(data)); // CAUSE
    }
    void download(float *host) const {
        CHECK(cudaMemcpy(host, data, count * sizeof(float), cudaMemcpyDeviceToHost)); // FAILS
    }
};

__global__ void fill_ramp(Samples samples, const float *slope) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < samples.count) samples.data[i] = *slope * i;
}

int main() {
    const float half = 0.5f;
    float *slope;
    int *counters;
    CHECK(cudaMalloc(&slope, sizeof half));
    CHECK(cudaMemcpy(slope, &half, sizeof half, cudaMemcpyHostToDevice));
    CHECK(cudaMalloc(&counters, 64 * sizeof(int)));
    CHECK(cudaMemset(counters, 0, 64 * sizeof(int)));

    Samples samples(1500);
    fill_ramp<<<6, 256>>>(samples, slope);
    CHECK(cudaGetLastError());

    std::vector<float> host(samples.count);
    samples.download(host.data());

    CHECK(cudaFree(counters));
    CHECK(cudaFree(slope));
    puts("ok");
    return 0;
}
