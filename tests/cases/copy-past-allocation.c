// The output buffer is allocated for one int but downloaded as a whole array.
// expect: 1
// facts: 4 100000
// kind: allocation-too-small
#include <cuda.h>
#include "case.h"

static const char ptx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry add_arrays(.param .u64 left, .param .u64 right, .param .u64 out) {\n"
    "  .reg .b32 %r<5>; .reg .b64 %rd<4>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2; mul.wide.u32 %rd0, %r0, 4;\n"
    "  ld.param.u64 %rd1, [left]; add.u64 %rd1, %rd1, %rd0; ld.u32 %r3, [%rd1];\n"
    "  ld.param.u64 %rd2, [right]; add.u64 %rd2, %rd2, %rd0; ld.u32 %r4, [%rd2];\n"
    "  add.s32 %r3, %r3, %r4;\n"
    "  ld.param.u64 %rd3, [out]; add.u64 %rd3, %rd3, %rd0; st.u32 [%rd3], %r3;\n"
    "  ret;\n}\n";

enum { COUNT = 25000 };
enum { THREADS = 250 };
static int values[COUNT], totals[COUNT];

int main(void) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, "add_arrays"));

    for (int i = 0; i < COUNT; i++) values[i] = i;
    CUdeviceptr flags, left, right, out;
    CHECK(cuMemAlloc(&flags, 1024));
    CHECK(cuMemsetD8(flags, 0, 1024));
    CHECK(cuMemAlloc(&left, sizeof values));
    CHECK(cuMemAlloc(&right, sizeof values));
    CHECK(cuMemAlloc(&out, sizeof totals[0])); // CAUSE
    CHECK(cuMemcpyHtoD(left, values, sizeof values));
    CHECK(cuMemcpyHtoD(right, values, sizeof values));

    void *args[] = {&left, &right, &out};
    CHECK(cuLaunchKernel(kernel, COUNT / THREADS, 1, 1, THREADS, 1, 1, 0, NULL, args, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(totals, out, sizeof totals)); // FAILS

    CHECK(cuDevicePrimaryCtxRelease(device));
    puts("ok");
    return 0;
}
