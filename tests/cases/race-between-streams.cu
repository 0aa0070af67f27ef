// One stream reads a pointer that a slow kernel on another stream has yet to publish.
// expect: 700
// facts: consume
// kind: fault-race
#include "case.h"

__global__ void publish(int **slot, int *buffer, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
    *slot = buffer;
}

__global__ void consume(int **slot) { (*slot)[threadIdx.x] = 1; }

int main() {
    cudaStream_t producer, consumer;
    int **slot, *buffer;
    CHECK(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&slot, sizeof *slot));
    CHECK(cudaMalloc(&buffer, 32 * sizeof(int)));
    publish<<<1, 1, 0, consumer>>>(slot, buffer, 0);
    consume<<<1, 32, 0, consumer>>>(slot);
    CHECK(cudaMemsetAsync(slot, 0, sizeof *slot, consumer));
    CHECK(cudaStreamSynchronize(consumer));

    publish<<<1, 1, 0, producer>>>(slot, buffer, 400000000); // CAUSE
    consume<<<1, 32, 0, consumer>>>(slot); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
