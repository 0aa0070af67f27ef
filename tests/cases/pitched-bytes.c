// A pitched image of single bytes names its true element size.
// expect: 1
// facts: ElementSizeBytes 1
// kind: pitch-element-size
#include "driver.h"

int main(void) {
    start_driver();
    CUdeviceptr image;
    size_t pitch;
    CHECK(cuMemAllocPitch(&image, &pitch, 640, 480, 1)); // FAILS
    puts("ok");
    return 0;
}
