// An allocation during a capture fails and is shrugged off, which has already spoilt the capture.
// expect: 901
// facts: cudaMalloc captured
// kind: call-during-capture
#include "case.h"

int main() {
    cudaStream_t stream;
    char *buffer, *scratch;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&buffer, 256));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    if (cudaMalloc(&scratch, 4096) != cudaSuccess) // FAILS
        cudaGetLastError();
    cudaEvent_t marker;
    CHECK(cudaEventCreate(&marker));
    CHECK(cudaMemsetAsync(buffer, 0, 256, stream)); // REPORTS
    puts("ok");
    return 0;
}
