// libunwind, which is opened at run time.
#pragma once

#include <dlfcn.h>

// A bundle's copy has a name of its own. Under the usual one, the loader would also give it to the
// program's libraries, in place of the version that they were built with. Some builds define the
// C++ exception functions; opened locally, they cannot take over the program's.
static inline void *unwinder_open(void)
{
    void *bundled = dlopen("libcutrace-unwind.so", RTLD_NOW | RTLD_LOCAL);
    return bundled ? bundled : dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
}
