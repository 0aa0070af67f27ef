// A buffer is replaced by a larger one after a graph has captured its old address.
// expect: 700
// facts: age_entries
// kind: fault-freed-pointer
#include "case.h"

__global__ void count_step(int *steps) {
    ++*steps;
}

__global__ void age_entries(int *ages) {
    ages[blockIdx.x * blockDim.x + threadIdx.x]++;
}

int main() {
    const size_t bytes = 64 << 20;
    cudaStream_t stream;
    int *steps, *ages, *grown;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&steps, sizeof(int)));
    CHECK(cudaMalloc(&ages, bytes));
    CHECK(cudaMemsetAsync(steps, 0, sizeof(int), stream));
    CHECK(cudaMemsetAsync(ages, 0, bytes, stream));

    cudaGraph_t graph;
    cudaGraphExec_t tick;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    count_step<<<1, 1, 0, stream>>>(steps);
    age_entries<<<bytes / sizeof(int) / 256, 256, 0, stream>>>(ages);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&tick, graph));
    CHECK(cudaGraphLaunch(tick, stream));

    CHECK(cudaMalloc(&grown, 2 * bytes));
    CHECK(cudaMemcpyAsync(grown, ages, bytes, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaFree(ages)); // CAUSE
    ages = grown;

    CHECK(cudaGraphLaunch(tick, stream)); // FAILS
    CHECK(cudaStreamSynchronize(stream));

    CHECK(cudaFree(ages));
    CHECK(cudaFree(steps));
    puts("ok");
    return 0;
}
