// The pointer itself is passed where its address belongs.
// expect: 1
// facts: devPtr
// kind: null-output
#include "case.h"

int main() {
    void **values = NULL;
    CHECK(cudaMalloc(values, 64)); // FAILS
    puts("ok");
    return 0;
}
