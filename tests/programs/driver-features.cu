// JIT linking, parameters in one buffer, virtual memory and stream memory operations.
#include <cuda.h>

#include "program.h"

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry store(.param .u64 target, .param .u32 value) {\n"
                          "  .reg .b32 %r; .reg .b64 %rd;\n"
                          "  ld.param.u64 %rd, [target]; ld.param.u32 %r, [value];\n"
                          "  st.u32 [%rd], %r; ret;\n}\n";

int main()
{
    CHECK(cudaFree(nullptr));
    CUlinkState linker;
    CUmodule module;
    CUfunction store;
    void *cubin;
    size_t size;
    CHECK(cuLinkCreate(0, nullptr, nullptr, &linker));
    CHECK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)ptx, sizeof ptx, "store", 0, nullptr,
                        nullptr));
    CHECK(cuLinkComplete(linker, &cubin, &size));
    CHECK(cuModuleLoadData(&module, cubin));
    CHECK(cuLinkDestroy(linker));
    CHECK(cuModuleGetFunction(&store, module, "store"));

    const size_t page = 2 << 20;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base;
    CHECK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
    for (size_t offset = 0; offset < 2 * page; offset += page) {
        CUmemGenericAllocationHandle memory;
        CHECK(cuMemCreate(&memory, page, &properties, 0));
        CHECK(cuMemMap(base + offset, page, 0, memory, 0));
        CHECK(cuMemRelease(memory));
    }
    CHECK(cuMemSetAccess(base, 2 * page, &access, 1));
    CHECK(cuMemsetD32(base, 1, page / 2));

    struct {
        CUdeviceptr target;
        int value;
    } parameters = {base + page, 1000};
    size = 12;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &size, CU_LAUNCH_PARAM_END};
    CHECK(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    CHECK(cuStreamWriteValue32(nullptr, base + 8, 77, 0));
    print_sum((int *)base, page / 2);
    CHECK(cuMemUnmap(base, 2 * page));
    CHECK(cuMemAddressFree(base, 2 * page));
    CHECK(cuModuleUnload(module));
}
