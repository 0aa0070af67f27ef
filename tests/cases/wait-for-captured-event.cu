// The host waits for an event that was recorded into a graph.
// expect: 907
// facts: capture
// kind: event-captured
#include "case.h"

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaEvent_t done;
    CHECK(cudaEventCreate(&done));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaEventRecord(done, stream));
    CHECK(cudaEventSynchronize(done)); // FAILS
    puts("ok");
    return 0;
}
