// A buffer is cleared before it is allocated.
// expect: 1
// facts: devPtr null
// kind: null-pointer
#include "case.h"

int main() {
    int *values = NULL;
    CHECK(cudaMemset(values, 0, 64)); // FAILS
    puts("ok");
    return 0;
}
