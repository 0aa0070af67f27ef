// Buffers that are never freed leave too little for one that takes nearly the whole device.
// expect: 2
// facts: 805306368
// kind: out-of-memory
#include "case.h"

int main() {
    void *scratch, *model;
    size_t free_bytes, total;
    CHECK(cudaMemGetInfo(&free_bytes, &total));
    for (int step = 0; step < 3; step++) {
        CHECK(cudaMalloc(&scratch, 256 << 20)); // CAUSE
    }
    CHECK(cudaMalloc(&model, total - (64 << 20))); // FAILS
    puts("ok");
    return 0;
}
