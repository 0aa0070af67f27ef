// A stream is synchronised while it is being captured into a graph.
// expect: 900
// facts:
// kind: call-during-capture
#include "case.h"

__global__ void advance(float *positions, float step) {
    positions[blockIdx.x * blockDim.x + threadIdx.x] += step;
}

int main() {
    const int n = 2048;
    cudaStream_t stream;
    float *positions, *previous;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&positions, n * sizeof(float)));
    CHECK(cudaMalloc(&previous, n * sizeof(float)));
    CHECK(cudaMemsetAsync(positions, 0, n * sizeof(float), stream));
    advance<<<n / 256, 256, 0, stream>>>(positions, 0.1f);
    CHECK(cudaStreamSynchronize(stream));

    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaMemcpyAsync(previous, positions, n * sizeof(float), cudaMemcpyDeviceToDevice, stream));
    advance<<<n / 256, 256, 0, stream>>>(positions, 0.1f);
    CHECK(cudaStreamSynchronize(stream)); // FAILS
    CHECK(cudaStreamEndCapture(stream, &graph));

    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaFree(previous));
    CHECK(cudaFree(positions));
    puts("ok");
    return 0;
}
