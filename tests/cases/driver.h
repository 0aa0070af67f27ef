// What the cases on the driver API share.
#ifndef DRIVER_H
#define DRIVER_H

#include <cuda.h>

#include "case.h"

static inline CUcontext start_driver(void) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

#endif
