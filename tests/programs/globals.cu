// Globals that kernels write, reached by name and by address, in a separately linked module.
// flags: -rdc=true -O2
#include "program.h"

__device__ int counter[32];
__constant__ int step;
__managed__ int bias;

__global__ void advance(int *also)
{
    counter[threadIdx.x] += step * threadIdx.x + also[0];
}

__global__ void copy_out(int *out, const int *in)
{
    out[threadIdx.x] = in[threadIdx.x] + bias;
}

int main()
{
    int *out, *address, host[32], three = 3;
    CHECK(cudaMalloc(&out, sizeof host));
    CHECK(cudaMemset(out, 1, sizeof host));
    CHECK(cudaMemcpyToSymbol(step, &three, sizeof three));
    CHECK(cudaGetSymbolAddress((void **)&address, counter));
    advance<<<1, 32>>>(out);
    CHECK(cudaDeviceSynchronize());
    bias = 11;
    copy_out<<<1, 32>>>(out, address);
    print_sum(out, 32);
    CHECK(cudaMemcpyFromSymbol(host, counter, sizeof host));
    CHECK(cudaDeviceReset());
    CHECK(cudaMalloc(&out, sizeof host));
    CHECK(cudaMemset(out, 2, sizeof host));
    print_sum(out, 32);
}
