// A module is loaded from a file that is not there.
// expect: 301
// facts: kernels.cubin
// kind: module-file
#include "driver.h"

int main(void) {
    start_driver();
    CUmodule module;
    CHECK(cuModuleLoad(&module, "kernels.cubin")); // FAILS
    puts("ok");
    return 0;
}
