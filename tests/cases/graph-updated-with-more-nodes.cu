// An executable graph is updated from one with another node.
// expect: 910
// facts: differs
// kind: graph-update
#include "case.h"

__global__ void fill(int *values) {
    values[threadIdx.x] = 1;
}

static cudaGraph_t capture(cudaStream_t stream, int *values, int launches) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < launches; i++) fill<<<1, 32, 0, stream>>>(values);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

int main() {
    int *values;
    CHECK(cudaMalloc(&values, 4096));
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphInstantiate(&executable, capture(stream, values, 1))); // CAUSE
    CHECK(cudaGraphExecUpdate(executable, capture(stream, values, 2), &result)); // FAILS
    puts("ok");
    return 0;
}
