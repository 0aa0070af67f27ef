// A side stream joins a capture and is never waited for.
// expect: 904
// facts:
// kind: capture-unjoined
#include "case.h"

__global__ void bump(int *value) { ++*value; }

int main() {
    cudaStream_t first, side;
    cudaEvent_t fork;
    cudaGraph_t graph;
    int *value;
    CHECK(cudaMalloc(&value, sizeof *value));
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&side));
    CHECK(cudaEventCreate(&fork));
    CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaEventRecord(fork, first));
    CHECK(cudaStreamWaitEvent(side, fork));
    bump<<<1, 1, 0, side>>>(value);
    CHECK(cudaStreamEndCapture(first, &graph)); // FAILS
    puts("ok");
    return 0;
}
