// Memory that was never pinned is unpinned.
// expect: 713
// facts: ptr
// kind: not-registered
#include "case.h"

int main() {
    static char host[4096];
    CHECK(cudaHostUnregister(host)); // FAILS
    puts("ok");
    return 0;
}
