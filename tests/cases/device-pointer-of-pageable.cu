// Pageable memory is asked for its device address.
// expect: 1
// facts: pHost pinned
// kind: not-pinned
#include "case.h"

int main() {
    static char host[4096];
    void *mapped;
    CHECK(cudaHostGetDevicePointer(&mapped, host, 0)); // FAILS
    puts("ok");
    return 0;
}
