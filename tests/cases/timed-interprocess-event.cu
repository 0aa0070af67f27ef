// An event for other processes keeps its timing.
// expect: 1
// facts: timing
// kind: bad-flags
#include "case.h"

int main() {
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventInterprocess)); // FAILS
    puts("ok");
    return 0;
}
