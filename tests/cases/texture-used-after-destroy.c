// A texture object is asked for its resource after it was destroyed.
// expect: 1
// facts: texture destroyed
// kind: handle-destroyed
#include "driver.h"

int main(void) {
    start_driver();
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_LINEAR};
    resource.res.linear.format = CU_AD_FORMAT_FLOAT;
    resource.res.linear.numChannels = 1;
    resource.res.linear.sizeInBytes = 4096;
    CHECK(cuMemAlloc(&resource.res.linear.devPtr, 4096));
    CUtexObject texture;
    CHECK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
    CHECK(cuTexObjectDestroy(texture)); // CAUSE
    CHECK(cuTexObjectGetResourceDesc(&resource, texture)); // FAILS
    puts("ok");
    return 0;
}
