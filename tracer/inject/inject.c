// The library that `cutrace record` puts into a program. The driver loads what
// CUDA_INJECTION64_PATH names and calls this function, the library's only export, inside the first
// cuInit.
#include <stdlib.h>

#include "tracer/inject/payloads.h"
#include "tracer/inject/subscriber.h"

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    static atomic_bool started;
    const char *collector = getenv(ENV_COLLECTOR);
    if (!collector || atomic_exchange(&started, true) || !channel_open(collector))
        return 1;
    payloads_start(!getenv(ENV_NO_DATA));
    struct lane *lane = channel_lane();
    if (lane)
        subscriber_start(lane, getenv(ENV_ALL_CALLS) != NULL);
    return 1;
}
