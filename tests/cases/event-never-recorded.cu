// The first event is recorded twice, and the second never.
// expect: 400
// facts: end
// kind: event-not-recorded
#include "case.h"

int main() {
    cudaEvent_t started, stopped;
    float milliseconds;
    CHECK(cudaEventCreate(&started));
    CHECK(cudaEventCreate(&stopped)); // CAUSE
    CHECK(cudaEventRecord(started));
    CHECK(cudaEventRecord(started));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaEventElapsedTime(&milliseconds, started, stopped)); // FAILS
    puts("ok");
    return 0;
}
