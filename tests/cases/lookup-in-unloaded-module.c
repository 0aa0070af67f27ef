// A function is looked up in a module that was unloaded.
// expect: 400
// facts: module destroyed
// kind: handle-destroyed
#include "driver.h"

int main(void) {
    start_driver();
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.entry idle() { ret; }"));
    CHECK(cuModuleUnload(module)); // CAUSE
    CHECK(cuModuleGetFunction(&function, module, "idle")); // FAILS
    puts("ok");
    return 0;
}
