// The PTX is of a version that the driver does not know.
// expect: 222
// facts: PTX
// kind: ptx-too-new
#include "driver.h"

static const char ptx[] = ".version 9.9\n.target sm_75\n.address_size 64\n.entry idle() { ret; }";

int main(void) {
    start_driver();
    CUmodule module;
    CHECK(cuModuleLoadData(&module, ptx)); // FAILS
    puts("ok");
    return 0;
}
