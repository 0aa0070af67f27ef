// A kernel gives up with a trap.
// expect: 719
// facts: give_up
// kind: fault-other
#include "case.h"

__global__ void give_up() {
    __trap();
}

int main() {
    give_up<<<1, 1>>>(); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
