// The PTX does not compile.
// expect: 218
// facts: PTX
// kind: bad-image
#include "driver.h"

static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry idle() { retrun; }";

int main(void) {
    start_driver();
    CUmodule module;
    CHECK(cuModuleLoadData(&module, ptx)); // FAILS
    puts("ok");
    return 0;
}
