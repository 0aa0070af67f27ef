// A blocking copy on the default stream is made while another stream is being captured.
// expect: 906
// facts: cudaMemcpy
// kind: capture-legacy-stream
#include "case.h"

int main() {
    cudaStream_t stream;
    int *value, host = 1;
    CHECK(cudaMalloc(&value, sizeof host));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // CAUSE
    CHECK(cudaMemsetAsync(value, 0, sizeof host, stream));
    CHECK(cudaMemcpy(value, &host, sizeof host, cudaMemcpyHostToDevice)); // FAILS
    puts("ok");
    return 0;
}
