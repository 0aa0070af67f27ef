// A graph reads the GPU's clock back, so every replay must differ, and should name stamp as the
// writer. With an argument, the graph ends in a host node that only looks at the result.
#include "../programs/program.h"

__global__ void stamp(long long *time)
{
    *time = clock64();
}

static void look(void *time)
{
    printf("%d\n", *(long long *)time != 0);
}

int main(int argc, char **)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    long long *device, *host;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&device, sizeof *device));
    CHECK(cudaMallocHost(&host, sizeof *host));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    stamp<<<1, 1, 0, stream>>>(device);
    CHECK(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost, stream));
    if (argc > 1)
        CHECK(cudaLaunchHostFunc(stream, look, host));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
}
