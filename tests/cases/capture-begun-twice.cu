// A stream that is being captured is captured again.
// expect: 401
// facts: already
// kind: capture-state
#include "case.h"

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // FAILS
    puts("ok");
    return 0;
}
