// A module is asked for a global that it lacks.
// expect: 500
// facts: tabel
// kind: name-not-found
#include "driver.h"

static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry idle() { ret; }";

int main(void) {
    start_driver();
    CUmodule module;
    CUdeviceptr table;
    CHECK(cuModuleLoadData(&module, ptx)); // CAUSE
    CHECK(cuModuleGetGlobal(&table, NULL, module, "tabel")); // FAILS
    puts("ok");
    return 0;
}
