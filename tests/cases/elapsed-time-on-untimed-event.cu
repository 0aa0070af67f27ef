// An event created only for ordering streams is later used to measure time.
// expect: 400
// facts:
// kind: event-untimed
#include "case.h"

__global__ void increment(int *values) {
    values[blockIdx.x * blockDim.x + threadIdx.x]++;
}

int main() {
    const int n = 4096;
    cudaStream_t producer, consumer;
    cudaEvent_t started, produced;
    CHECK(cudaStreamCreate(&producer));
    CHECK(cudaStreamCreate(&consumer));
    CHECK(cudaEventCreate(&started));
    CHECK(cudaEventCreateWithFlags(&produced, cudaEventDisableTiming)); // CAUSE

    int *values;
    CHECK(cudaMalloc(&values, n * sizeof(int)));
    CHECK(cudaEventRecord(started, producer));
    CHECK(cudaMemsetAsync(values, 0, n * sizeof(int), producer));
    increment<<<n / 256, 256, 0, producer>>>(values);
    CHECK(cudaEventRecord(produced, producer));
    CHECK(cudaStreamWaitEvent(consumer, produced));
    increment<<<n / 256, 256, 0, consumer>>>(values);
    CHECK(cudaStreamSynchronize(consumer));

    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, started, produced)); // FAILS

    CHECK(cudaFree(values));
    puts("ok");
    return 0;
}
