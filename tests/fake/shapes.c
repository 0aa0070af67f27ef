// Long patterns of calls, on the fake driver: shapes SHAPE COUNT.
#include <stdlib.h>
#include <string.h>

#include "tests/fake/streams.h"

#define CONTEXT ((CUcontext)0x1000)
#define STREAM ((CUstream)0x9000)
#define KERNEL ((CUfunction) "_Z1kPPfl")
#define CALL(result, name, ...)                                                                    \
    report_call(CUPTI_DRIVER_TRACE_CBID_##name, &(name##_params){__VA_ARGS__}, result, CONTEXT)

static CUdeviceptr cell(long index)
{
    return 0x7f0000000000 + 512 * index;
}

static void allocate(long index)
{
    CALL(CUDA_SUCCESS, cuMemAlloc_v2, &(CUdeviceptr){cell(index)}, 512);
}

static void launch(CUdeviceptr address, long value, CUstream stream)
{
    CALL(CUDA_SUCCESS, cuLaunchKernel, KERNEL, 1, 1, 1, 32, 1, 1, 0, stream,
         (void *[]){&address, &value}, NULL);
}

static void retries(long count)
{
    for (long i = 0; i < count; i++)
        CALL(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2, &(CUdeviceptr){0}, 1L << 36);
    allocate(1);
    launch(cell(1), 0, NULL);
}

static void reuse(long count)
{
    for (long i = 0; i < count; i++) {
        allocate(1);
        launch(cell(1), i, NULL);
        CALL(CUDA_SUCCESS, cuMemFree_v2, cell(1));
    }
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2, cell(1));
}

static void modules(long count)
{
    CUmodule module = (CUmodule)0x5000;
    for (long i = 1; i <= count; i++)
        allocate(i);
    for (long i = 0; i < count; i++) {
        CALL(CUDA_SUCCESS, cuModuleLoadData, &module, ".version 8.0\n");
        CALL(CUDA_SUCCESS, cuModuleUnload, module);
    }
}

static void graph(long count)
{
    CUgraph built = (CUgraph)0x7000;
    CUgraphExec executable = (CUgraphExec)0x8000;
    CUgraphNode last = NULL;
    CALL(CUDA_SUCCESS, cuGraphCreate, &built, 0);
    for (long i = 1; i <= count; i++) {
        allocate(i);
        CUgraphNode node = (CUgraphNode)(0x100000 + 16 * i);
        CUDA_KERNEL_NODE_PARAMS work = {
            KERNEL, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&(CUdeviceptr){cell(i)}, &i}};
        CALL(CUDA_SUCCESS, cuGraphAddKernelNode_v2, &node, built, &last, last != NULL, &work);
        last = node;
    }
    CALL(CUDA_SUCCESS, cuGraphInstantiateWithFlags, &executable, built, 0);
    CALL(CUDA_SUCCESS, cuGraphLaunch, executable, NULL);
    CALL(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize, NULL);
}

// A launch that nothing waits for, long before one that is waited for on another stream.
static void forgotten(long count)
{
    launch(cell(0), 0, STREAM);
    for (long i = 0; i < count; i++)
        CALL(CUDA_SUCCESS, cuStreamSynchronize, NULL);
    launch(cell(0), 1, NULL);
    CALL(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize, NULL);
}

static void failures(long count)
{
    for (long i = 1; i <= count; i++)
        CALL(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2, cell(i));
}

static CUevent event(long index)
{
    return (CUevent)(0xa000 + 16 * index);
}

// A call that no rule explains succeeds once, and is then rejected again and again.
static void rejections(long count)
{
    CALL(CUDA_SUCCESS, cuCtxSetCacheConfig, CU_FUNC_CACHE_PREFER_NONE);
    for (long i = 0; i < count; i++)
        CALL(CUDA_ERROR_INVALID_VALUE, cuCtxSetCacheConfig, CU_FUNC_CACHE_PREFER_L1);
}

// Other failures lie between a failed registration and a call that needed it.
static void unprepared(long count)
{
    void *range = (void *)0x7e0000000000;
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemHostRegister_v2, range, 4096, 0);
    failures(count);
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemHostGetDevicePointer_v2, &(CUdeviceptr){0}, range, 0);
}

// A rejected wait, among many events.
static void events(long count)
{
    CALL(CUDA_SUCCESS, cuStreamCreate, &(CUstream){STREAM}, 0);
    for (long i = 0; i < count; i++)
        CALL(CUDA_SUCCESS, cuEventCreate, &(CUevent){event(i)}, 0);
    CALL(CUDA_ERROR_INVALID_VALUE, cuStreamWaitEvent, STREAM, event(0), 0);
}

// A rejected call on memory that many calls have changed.
static void changes(long count)
{
    for (long i = 0; i < count; i++)
        CALL(CUDA_SUCCESS, cuPointerSetAttribute, &(long){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
             cell(0));
    CALL(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle, &(CUipcMemHandle){{0}}, cell(0));
}

// A capture that cannot end, after many waits.
static void forks(long count)
{
    CALL(CUDA_SUCCESS, cuStreamCreate, &(CUstream){STREAM}, 0);
    CALL(CUDA_SUCCESS, cuEventCreate, &(CUevent){event(0)}, 0);
    CALL(CUDA_SUCCESS, cuStreamBeginCapture_v2, STREAM, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (long i = 0; i < count; i++)
        CALL(CUDA_SUCCESS, cuStreamWaitEvent, STREAM, event(0), 0);
    CALL(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, cuStreamEndCapture, STREAM, &(CUgraph){0});
}

// A rejected call whose range spans many allocations.
static void ranges(long count)
{
    for (long i = 1; i <= count; i++)
        allocate(i);
    CALL(CUDA_ERROR_NOT_PERMITTED, cuMemAddressFree, cell(1), 512 * count);
}

static void launch_packed(CUresult result, unsigned extent, void *parameters, size_t size)
{
    CALL(result, cuLaunchKernel, KERNEL, extent, extent, extent, extent, extent, extent, 8, STREAM,
         NULL,
         (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    CU_LAUNCH_PARAM_END});
}

// A rejected launch, unlike the one before it in nearly all, with that many bytes of parameters.
static void packed(long count)
{
    static char bytes[16384];
    CUmodule module = (CUmodule)0x5000;
    CALL(CUDA_SUCCESS, cuModuleLoadData, &module, ".version 8.0\n.target sm_90\n");
    CALL(CUDA_SUCCESS, cuModuleGetFunction, &(CUfunction){KERNEL}, module, "_Z1kPPfl");
    CALL(CUDA_SUCCESS, cuStreamCreate, &(CUstream){STREAM}, 0);
    launch(cell(0), 0, NULL);
    launch_packed(CUDA_ERROR_NOT_PERMITTED, 2, bytes, count);
}

// A kernel that faults, with that many pointers in one parameter.
static void pointers(long count)
{
    static CUdeviceptr addresses[64];
    for (long i = 0; i < count; i++)
        addresses[i] = cell(0) + 8 * i;
    launch_packed(CUDA_SUCCESS, 1, addresses, count * sizeof *addresses);
    CALL(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize, STREAM);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } shapes[] = {{"retries", retries},       {"reuse", reuse},           {"modules", modules},
                  {"graph", graph},           {"forgotten", forgotten},   {"failures", failures},
                  {"rejections", rejections}, {"unprepared", unprepared}, {"events", events},
                  {"changes", changes},       {"forks", forks},           {"ranges", ranges},
                  {"packed", packed},         {"pointers", pointers}};
    cuInit(0);
    CALL(CUDA_SUCCESS, cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    CALL(CUDA_SUCCESS, cuCtxSetCurrent, CONTEXT);
    allocate(0);
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
