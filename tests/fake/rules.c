// Runs that end in a failure which a rule could misread, on the fake driver:
// rules SCENARIO NUMBER [IMPORT].
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "tests/fake/streams.h"

#define KERNEL ((CUfunction) "_Z1kPPfl")
#define OWN ((CUdeviceptr)0x7f0000000000) // 400 bytes
#define FAR (OWN + 1024 * GIB / 2)
#define CALL(result, name, ...)                                                                    \
    report_call(CUPTI_DRIVER_TRACE_CBID_##name, &(name##_params){__VA_ARGS__}, result, context)

static CUcontext context;

static void use_device(int device)
{
    context = (CUcontext)(0x1000 + 0x100 * (uintptr_t)device);
    CALL(CUDA_SUCCESS, cuDevicePrimaryCtxRetain, &context, device);
    CALL(CUDA_SUCCESS, cuCtxSetCurrent, context);
}

static void fault_on(CUdeviceptr address)
{
    CALL(CUDA_SUCCESS, cuLaunchKernel, KERNEL, 1, 1, 1, 32, 1, 1, 0, NULL,
         (void *[]){&address, &(long){1}}, NULL);
    CALL(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize, NULL);
}

static void create(CUresult result, CUmemLocationType type, int device, size_t size)
{
    CALL(result, cuMemCreate, &(CUmemGenericAllocationHandle){0x500}, size,
         &(CUmemAllocationProp){.location = {type, device}}, 0);
}

// A probe, two references, that many releases, and a call on the handle that fails.
static void retained(long releases)
{
    create(CUDA_SUCCESS, CU_MEM_LOCATION_TYPE_DEVICE, 0, 2 * MIB);
    CALL(CUDA_SUCCESS, cuMemAddressReserve, &(CUdeviceptr){FAR}, 4 * MIB, 0, 0, 0);
    CALL(CUDA_SUCCESS, cuMemMap, FAR, 2 * MIB, 0, 0x500, 0);
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemRetainAllocationHandle, &(CUmemGenericAllocationHandle){0},
         (void *)OWN);
    CALL(CUDA_SUCCESS, cuMemRetainAllocationHandle, &(CUmemGenericAllocationHandle){0x500},
         (void *)FAR);
    while (releases--)
        CALL(CUDA_SUCCESS, cuMemRelease, 0x500);
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemMap, FAR + 2 * MIB, MIB, 0, 0x500, 0);
}

// Memory comes to lie at FAR, where an allocation was freed. Graphics memory has 4096 bytes.
static void import(const char *source)
{
    CUdeviceptr address = FAR;
    CALL(CUDA_SUCCESS, cuMemAlloc_v2, &address, 256);
    CALL(CUDA_SUCCESS, cuMemFree_v2, address);
    if (strcmp(source, "ipc") == 0)
        CALL(CUDA_SUCCESS, cuIpcOpenMemHandle_v2, .pdptr = &address);
    else if (strcmp(source, "pool") == 0)
        CALL(CUDA_SUCCESS, cuMemPoolImportPointer, .ptr_out = &address);
    else if (strcmp(source, "graphics") == 0)
        CALL(CUDA_SUCCESS, cuGraphicsResourceGetMappedPointer_v2, &address, &(size_t){4096}, NULL);
    else if (strcmp(source, "external") == 0)
        CALL(CUDA_SUCCESS, cuExternalMemoryGetMappedBuffer, &address, NULL,
             &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = 4096});
}

static void memset_far(long offset)
{
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemsetD8_v2, FAR + offset, 0, 16);
}

static void free_far(long offset)
{
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2, FAR + offset);
}

static void fault_far(long offset)
{
    fault_on(FAR + offset);
}

static void fault_own(long offset)
{
    fault_on(OWN + offset);
}

static void volume(long depth)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, depth, CU_AD_FORMAT_FLOAT, 1, 0};
    CALL(CUDA_ERROR_INVALID_VALUE, cuArray3DCreate_v2, &(CUarray){NULL}, &shape);
}

static void managed(long size)
{
    CALL(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocManaged, &(CUdeviceptr){0}, size, 1);
}

static void on_host(long size)
{
    create(CUDA_ERROR_OUT_OF_MEMORY, CU_MEM_LOCATION_TYPE_HOST_NUMA, 0, size);
}

static void reserve(long size)
{
    CALL(CUDA_ERROR_OUT_OF_MEMORY, cuMemAddressReserve, &(CUdeviceptr){0}, size, 0, 0, 0);
}

// With the second device current, it asks one of them for memory.
static void two_devices(long device)
{
    use_device(1);
    CALL(CUDA_SUCCESS, cuMemAlloc_v2, &(CUdeviceptr){FAR}, 7000);
    CALL(CUDA_SUCCESS, cuMemAllocManaged, &(CUdeviceptr){FAR + GIB}, 90000, 1);
    create(CUDA_ERROR_OUT_OF_MEMORY, CU_MEM_LOCATION_TYPE_DEVICE, (int)device, 2 * MIB);
}

static void prefetch_pageable(long size)
{
    CALL(CUDA_ERROR_INVALID_VALUE, cuMemPrefetchAsync, FAR, size, 0, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long number);
    } scenarios[] = {{"retained", retained},   {"memset", memset_far},         {"free", free_far},
                     {"fault", fault_far},     {"fault-own", fault_own},       {"volume", volume},
                     {"managed", managed},     {"on-host", on_host},           {"reserve", reserve},
                     {"devices", two_devices}, {"prefetch", prefetch_pageable}};
    cuInit(0);
    use_device(0);
    CALL(CUDA_SUCCESS, cuMemAlloc_v2, &(CUdeviceptr){OWN}, 400);
    if (argc > 3)
        import(argv[3]);
    for (size_t i = 0; argc >= 3 && i < LENGTH(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
