// For the programs that do the driver's work themselves, in one context.
#pragma once

#include "tests/fake/streams.h"

#define CONTEXT ((CUcontext)0x1000)
#define KERNEL ((CUfunction) "_Z1kPPfl")

// `work` is what the driver does during the call.
#define DO(work, name, ...)                                                                        \
    do {                                                                                           \
        name##_params parameters = {__VA_ARGS__};                                                  \
        report_site(CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_API_ENTER, &parameters, 0, CONTEXT);     \
        work;                                                                                      \
        report_site(CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_API_EXIT, &parameters, 0, CONTEXT);      \
    } while (0)
#define CALL(name, ...) DO(, name, __VA_ARGS__)
