// Work whose plain counts mislead: copies by address, captured launches, and graphs.
#include "../programs/program.h"

__global__ void add(int *values, int amount, float factor)
{
    values[threadIdx.x] += (int)(amount * factor);
}

__global__ void negate(int *values)
{
    values[threadIdx.x] = -values[threadIdx.x];
}

__device__ int table[1024];

int main()
{
    static char pageable[2][4096];
    int *device, *pinned, *managed;
    cudaStream_t stream;
    CHECK(cudaMalloc(&device, 8192));
    CHECK(cudaMallocHost(&pinned, 4096));
    CHECK(cudaMallocManaged(&managed, 4096));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMemset(device, 0, 8192));
    memset(pinned, 0, 4096);
    memset(managed, 0, 4096);

    // Each copy has its own size.
    CHECK(cudaMemcpy(device, pageable[0], 4, cudaMemcpyDefault));
    CHECK(cudaMemcpyAsync(device, pinned, 8, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpy(pageable[0], device, 16, cudaMemcpyDefault));
    CHECK(cudaMemcpyAsync(pinned, device, 32, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpy(device + 1024, device, 64, cudaMemcpyDefault));
    CHECK(cudaMemcpy(device, managed, 128, cudaMemcpyDefault));
    CHECK(cudaMemcpy(pageable[1], pinned, 256, cudaMemcpyDefault));
    CHECK(cudaMemcpy2D(device, 512, pageable[0], 256, 256, 2, cudaMemcpyDefault));
    CHECK(cudaMemcpyToSymbol(table, pageable[0], 1024, 0, cudaMemcpyDefault));

    // add runs once, and then twice in each of 3 + 5 launches of a graph. negate runs 5 times.
    cudaGraph_t captured, built;
    cudaGraphExec_t first, second;
    add<<<1, 32, 0, stream>>>(device, -683, 0.5f);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device + 1024, pinned, 2048, cudaMemcpyDefault, stream));
    add<<<1, 32, 0, stream>>>(device, 1, 2.0f);
    add<<<1, 32, 0, stream>>>(device + 1, 2, 2.0f);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&first, captured));
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(first, stream));

    cudaGraphNode_t child, node;
    void *arguments[] = {&device};
    cudaKernelNodeParams kernel = {(void *)negate, dim3(1), dim3(32), 0, arguments, nullptr};
    CHECK(cudaGraphCreate(&built, 0));
    CHECK(cudaGraphAddChildGraphNode(&child, built, nullptr, 0, captured));
    CHECK(cudaGraphAddKernelNode(&node, built, &child, 1, &kernel));
    CHECK(cudaGraphInstantiate(&second, built));
    for (int i = 0; i < 5; i++)
        CHECK(cudaGraphLaunch(second, stream));
    CHECK(cudaStreamSynchronize(stream));

    void *huge;
    if (cudaMalloc(&huge, (size_t)1 << 50) != cudaSuccess)
        cudaGetLastError();
    CHECK(cudaMemcpy(pageable[0], device, 4096, cudaMemcpyDeviceToHost));
}
