// A tensor map describes tightly packed rows whose stride is not a multiple of 16 bytes.
// expect: 1
// facts: 1000 16
// kind: tensor-map-alignment
#include <cuda.h>
#include "case.h"

int main(void) {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));

    const cuuint64_t left_shape[] = {128, 96}, right_shape[] = {250, 128};
    const cuuint64_t left_stride[] = {128 * sizeof(float)}, right_stride[] = {250 * sizeof(float)};
    CUdeviceptr left, right;
    CHECK(cuMemAlloc(&left, left_stride[0] * left_shape[1]));
    CHECK(cuMemAlloc(&right, right_stride[0] * right_shape[1]));
    CHECK(cuMemsetD32(left, 0, left_shape[0] * left_shape[1]));
    CHECK(cuMemsetD32(right, 0, right_shape[0] * right_shape[1]));

    const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    const CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    const CUtensorMapInterleave interleave = CU_TENSOR_MAP_INTERLEAVE_NONE;
    const CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
    const CUtensorMapL2promotion l2 = CU_TENSOR_MAP_L2_PROMOTION_NONE;
    const CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
    _Alignas(128) CUtensorMap maps[2];
    CHECK(cuTensorMapEncodeTiled(&maps[0], type, 2, (void *)left, left_shape, left_stride, box, steps, interleave, swizzle, l2, fill));
    CHECK(cuTensorMapEncodeTiled(&maps[1], type, 2, (void *)right, right_shape, right_stride, box, steps, interleave, swizzle, l2, fill)); // FAILS

    CHECK(cuDevicePrimaryCtxRelease(device));
    puts("ok");
    return 0;
}
