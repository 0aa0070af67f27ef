// A stand-in for the driver and CUPTI in one library, for testing the path from a callback to the
// trace where there is no GPU. It proves nothing about CUDA.
#pragma GCC visibility push(default)
#include <cupti.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fake/streams.h"

static CUpti_CallbackFunc listener;

static int setting(const char *name, int otherwise)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)subscriber;
    (void)userdata;
    if (getenv("FAKE_OTHER_SUBSCRIBER"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    listener = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    listener = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = setting("FAKE_CUPTI_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

static CUresult report(CUpti_CallbackId id, CUpti_ApiCallbackSite site, const void *parameters,
                       CUresult result)
{
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionName = "cuFuture_v9",
                               .functionParams = parameters,
                               .functionReturnValue = &result};
    if (listener)
        listener(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    return result;
}

void report_site(CUpti_CallbackId id, CUpti_ApiCallbackSite site, const void *parameters,
                 CUresult result, CUcontext context)
{
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionParams = parameters,
                               .functionReturnValue = &result,
                               .context = context};
    if (listener)
        listener(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

void report_call(CUpti_CallbackId id, const void *parameters, CUresult result, CUcontext context)
{
    report_site(id, CUPTI_API_ENTER, parameters, result, context);
    report_site(id, CUPTI_API_EXIT, parameters, result, context);
}

void print_as_driver(const char *format, ...)
{
    // A direct call may be compiled as one of __vfprintf_chk, which the driver does not use.
    __typeof__(vfprintf) *volatile print = vfprintf;
    va_list arguments;
    va_start(arguments, format);
    print(stderr, format, arguments);
    va_end(arguments);
}

#define ENTER(name, ...)                                                                           \
    const name##_params parameters = {__VA_ARGS__};                                                \
    const CUpti_CallbackId id = CUPTI_DRIVER_TRACE_CBID_##name;                                    \
    report(id, CUPTI_API_ENTER, &parameters, CUDA_SUCCESS)
#define LEAVE(result) report(id, CUPTI_API_EXIT, &parameters, result)

CUresult cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    int (*inject)(void) = path ? dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;
    if (inject)
        inject();
    return flags ? CUDA_ERROR_INVALID_VALUE : setting("FAKE_INIT_RESULT", CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int *version)
{
    *version = setting("FAKE_DRIVER_VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(cuDeviceGetCount, count);
    *count = getenv("FAKE_GPU") != NULL;
    return LEAVE(getenv("FAKE_INIT_RESULT") ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS);
}

// The headers of CUDA 13 hide this variant.
CUresult get_uuid(CUuuid *uuid, CUdevice device) __asm__("cuDeviceGetUuid");

CUresult get_uuid(CUuuid *uuid, CUdevice device)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(0x11 * i + device);
    return CUDA_SUCCESS;
}

// A copy to address 0 is rejected unread. One to address 1 reads its source, so that it can crash.
CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t size)
{
    ENTER(cuMemcpyHtoD_v2, target, source, size);
    if (target == 1)
        (void)*(const volatile char *)source;
    return LEAVE(target ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

// Its address differs between runs, as a real one does.
CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER(cuMemAlloc_v2, dptr, bytesize);
    *dptr = (CUdeviceptr)(0x4000 + getpid() % 0x1000) << 32;
    return LEAVE(CUDA_SUCCESS);
}

// It leaves the target as it is.
CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t size)
{
    ENTER(cuMemcpyDtoH_v2, target, source, size);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemsetD32(CUdeviceptr target, unsigned value, size_t count)
{
    ENTER(cuMemsetD32_v2, target, value, count);
    return LEAVE(CUDA_SUCCESS);
}

// The "stream" is a function to run, so that a test can hang inside a wait.
CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(cuStreamSynchronize, stream);
    if (stream)
        ((int (*)(void))stream)();
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(cuModuleLoadData, module, image);
    return LEAVE(CUDA_ERROR_INVALID_IMAGE);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    ENTER(cuModuleLoad, module, fname);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTER(cuModuleGetFunction, hfunc, hmod, name);
    return LEAVE(CUDA_ERROR_NOT_FOUND);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTER(cuLaunchKernel, f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
          sharedMemBytes, hStream, kernelParams, extra);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    ENTER(cuLaunchKernelEx, config, f, kernelParams, extra);
    return LEAVE(CUDA_ERROR_INVALID_VALUE);
}

// Reported under an id that no toolkit has.
CUresult cuCtxResetPersistingL2Cache(void)
{
    report(2000, CUPTI_API_ENTER, NULL, CUDA_SUCCESS);
    return report(2000, CUPTI_API_EXIT, NULL, CUDA_SUCCESS);
}
