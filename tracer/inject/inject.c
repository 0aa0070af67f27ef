// The library that `cutrace record` puts into a program. The driver loads what
// CUDA_INJECTION64_PATH names and calls the first of these two exports inside the first cuInit.
// NVTX does the same with NVTX_INJECTION64_PATH and the second.
#include <stdlib.h>

#include "tracer/inject/frameworks/collectives.h"
#include "tracer/inject/nvtx.h"
#include "tracer/inject/nvtx_ranges.h"
#include "tracer/inject/payloads.h"
#include "tracer/inject/snapshot.h"
#include "tracer/inject/subscriber.h"

__attribute__((visibility("default"))) int InitializeInjection(void);
__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(const void *(*tables)(uint32_t));

int InitializeInjection(void)
{
    static atomic_bool started;
    const char *collector = getenv(ENV_COLLECTOR);
    if (!collector || atomic_exchange(&started, true) || !channel_open(collector))
        return 1;
    payloads_start(!getenv(ENV_NO_DATA));
    if (getenv(ENV_WINDOW))
        snapshot_allow();
    if (getenv(ENV_COLLECTIVES))
        collectives_keep_data();
    struct traced_thread *thread = channel_thread();
    if (thread) {
        subscriber_start(thread, getenv(ENV_ALL_CALLS) != NULL, getenv(ENV_GPU_TIMES) != NULL);
        nvtx_ranges_start(thread);
    }
    return 1;
}

int InitializeInjectionNvtx2(const void *(*tables)(uint32_t))
{
    return nvtx_attach(tables);
}
