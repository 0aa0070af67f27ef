// A tensor map's box has rows longer than its swizzle pattern.
// expect: 1
// facts: 128 64
// kind: tensor-map-swizzle
#include "driver.h"

int main(void) {
    start_driver();
    const cuuint64_t shape[] = {256, 256}, strides[] = {256};
    const cuuint32_t box[] = {128, 8}, steps[] = {1, 1};
    const CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_64B;
    _Alignas(128) CUtensorMap map;
    CUdeviceptr tensor;
    CHECK(cuMemAlloc(&tensor, 65536));
    void *base = (void *)tensor;
    CHECK(cuTensorMapEncodeTiled(&map, 0, 2, base, shape, strides, box, steps, 0, swizzle, 0, 0)); // FAILS
    puts("ok");
    return 0;
}
