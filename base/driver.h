// The CUDA driver, opened at run time: the functions that cutrace calls on its own behalf.
#pragma once

#include <cuda.h>
#include <stdbool.h>

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuArray3DGetDescriptor)                                                                      \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetLimit)                                                                               \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSetLimit)                                                                               \
    X(cuCtxSynchronize)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncGetModule)                                                                             \
    X(cuFuncGetName)                                                                               \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuFuncLoad)                                                                                  \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGraphChildGraphNodeGetGraph)                                                               \
    X(cuGraphGetNodes)                                                                             \
    X(cuGraphKernelNodeGetAttribute)                                                               \
    X(cuGraphKernelNodeGetParams)                                                                  \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphMemcpyNodeGetParams)                                                                  \
    X(cuGraphNodeGetEnabled)                                                                       \
    X(cuGraphNodeGetType)                                                                          \
    X(cuGraphNodeSetEnabled)                                                                       \
    X(cuInit)                                                                                      \
    X(cuKernelGetFunction)                                                                         \
    X(cuKernelGetName)                                                                             \
    X(cuKernelGetParamInfo)                                                                        \
    X(cuLaunchHostFunc)                                                                            \
    X(cuLaunchKernelEx)                                                                            \
    X(cuLibraryEnumerateKernels)                                                                   \
    X(cuLibraryGetGlobal)                                                                          \
    X(cuLibraryGetKernelCount)                                                                     \
    X(cuLibraryGetManaged)                                                                         \
    X(cuLibraryLoadData)                                                                           \
    X(cuLibraryLoadFromFile)                                                                       \
    X(cuMemAddressFree)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAlloc)                                                                                  \
    X(cuMemAllocManaged)                                                                           \
    X(cuMemCreate)                                                                                 \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemGetInfo)                                                                                \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemMap)                                                                                    \
    X(cuMemRelease)                                                                                \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuMemcpy)                                                                                    \
    X(cuMemcpy3D)                                                                                  \
    X(cuMemcpy3DAsync)                                                                             \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemcpyDtoH)                                                                                \
    X(cuMemsetD32Async)                                                                            \
    X(cuMemsetD8)                                                                                  \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuModuleLoad)                                                                                \
    X(cuModuleLoadDataEx)                                                                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreate)                                                                              \
    X(cuStreamEndCapture)                                                                          \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWriteValue32)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)

struct driver {
    void *library;
#define DECLARE(name) __typeof__(name) *(name);
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    // These changed their arguments between toolkits; every supported driver has these variants.
    CUresult (*capture_info)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                             CUgraph *graph, const CUgraphNode **last_nodes, size_t *count);
    CUresult (*dependencies)(CUgraphNode node, CUgraphNode *earlier, CUgraphEdgeData *edges,
                             size_t *count);
};

extern struct driver driver;

// Fills in `driver`. Returns NULL, or a constant message: a sentence with the cause, and then the
// remedy.
const char *driver_load(void);

// Initialises the loaded driver and counts its devices. Finding none is an error too.
int driver_start(int *device_count);
