// An empty range is pinned.
// expect: 1
// facts: 0
// kind: register-nothing
#include "case.h"

int main() {
    static char host[4096];
    CHECK(cudaHostRegister(host, 0, 0)); // FAILS
    puts("ok");
    return 0;
}
