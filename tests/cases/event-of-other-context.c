// An event is recorded under another context than its own.
// expect: 400
// facts: hEvent
// kind: handle-of-other-context
#include "driver.h"

int main(void) {
    start_driver();
    CUevent event;
    CUcontext other;
    CHECK(cuEventCreate(&event, 0)); // CAUSE
    CHECK(cuCtxCreate(&other, NULL, 0, 0));
    CHECK(cuEventRecord(event, NULL)); // FAILS
    puts("ok");
    return 0;
}
