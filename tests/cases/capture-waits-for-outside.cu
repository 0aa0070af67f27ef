// A capture waits for an event that was recorded before it.
// expect: 905
// facts: outside
// kind: capture-crossing
#include "case.h"

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaEvent_t ready;
    CHECK(cudaEventCreate(&ready));
    CHECK(cudaEventRecord(ready));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaStreamWaitEvent(stream, ready)); // FAILS
    puts("ok");
    return 0;
}
