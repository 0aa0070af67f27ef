// Two streams under NVTX ranges of every form. The first range begins before CUDA does.
#include <nvtx3/nvToolsExt.h>

#include "../programs/program.h"

__global__ void spin(int *cell, unsigned nanoseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
    *cell += 1;
}

int main()
{
    const size_t size = 1 << 20;
    nvtxRangePushA("whole run");
    int *cells, *host;
    cudaStream_t streams[2];
    CHECK(cudaMalloc(&cells, size));
    CHECK(cudaMallocHost(&host, size));
    CHECK(cudaMemset(cells, 0, size));
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreate(&stream));

    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t event = {};
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "both steps");
    nvtxRangeId_t steps = nvtxDomainRangeStartEx(domain, &event);
    for (int step = 0; step < 2; step++) {
        nvtxRangePushW(L"größe");
        spin<<<1, 1, 0, streams[step]>>>(cells + step, 2000000);
        nvtxRangePop();
    }
    CHECK(cudaDeviceSynchronize());
    nvtxDomainRangeEnd(domain, steps);
    nvtxMarkA("synchronised");

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    spin<<<1, 1, 0, streams[0]>>>(cells, 2000000);
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, streams[0]));
    CHECK(cudaMemcpyAsync(host, cells, size, cudaMemcpyDefault, streams[0]));
    CHECK(cudaStreamSynchronize(streams[0]));
    CHECK(cudaFreeHost(host));
    print_sum(cells, 2);
    nvtxRangePop();
    nvtxRangePushA("left open");
}
