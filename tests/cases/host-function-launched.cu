// A host function is launched as a kernel.
// expect: 400
// facts: func
// kind: not-a-kernel
#include "case.h"

static void helper() {}

int main() {
    CHECK(cudaLaunchKernel((void *)helper, 1, 32, NULL)); // FAILS
    puts("ok");
    return 0;
}
