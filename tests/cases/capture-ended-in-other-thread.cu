// A capture is ended by another thread than began it.
// expect: 908
// facts: thread
// kind: capture-ended-elsewhere
#include "case.h"

#include <thread>

static void finish(cudaStream_t stream) {
    cudaGraph_t graph;
    CHECK(cudaStreamEndCapture(stream, &graph)); // FAILS
}

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    std::thread(finish, stream).join();
    puts("ok");
    return 0;
}
