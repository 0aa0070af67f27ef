// A misspelt kernel name goes unchecked, and the null handle is launched.
// expect: 400
// facts: cuModuleGetFunction
// kind: unknown-handle
#include "driver.h"

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry idle() { ret; }\n";

int main(void) {
    start_driver();
    CUmodule module;
    CUfunction kernel = NULL;
    CHECK(cuModuleLoadData(&module, ptx));
    cuModuleGetFunction(&kernel, module, "idel"); // CAUSE
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)); // FAILS
    puts("ok");
    return 0;
}
