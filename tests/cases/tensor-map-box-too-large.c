// A tensor map's box has more rows than the hardware takes.
// expect: 1
// facts: 512 256
// kind: tensor-map-range
#include "driver.h"

int main(void) {
    start_driver();
    const cuuint64_t shape[] = {64, 1024}, strides[] = {64};
    const cuuint32_t box[] = {16, 512}, steps[] = {1, 1};
    _Alignas(128) CUtensorMap map;
    CUdeviceptr tensor;
    CHECK(cuMemAlloc(&tensor, 65536));
    void *base = (void *)tensor;
    CHECK(cuTensorMapEncodeTiled(&map, 0, 2, base, shape, strides, box, steps, 0, 0, 0, 0)); // FAILS
    puts("ok");
    return 0;
}
