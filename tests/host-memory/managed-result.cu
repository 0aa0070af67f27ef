// The only results are in managed and mapped memory, and they are the GPU's clock. No replay can
// give the same ones, so a replay that reports a match has compared nothing.
#include "../programs/program.h"

__global__ void stamp(unsigned long long *managed, unsigned long long *mapped)
{
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(*managed));
    *mapped = *managed;
}

int main()
{
    unsigned long long *managed, *mapped;
    CHECK(cudaMallocManaged(&managed, sizeof *managed));
    CHECK(cudaHostAlloc(&mapped, sizeof *mapped, cudaHostAllocMapped));
    stamp<<<1, 1>>>(managed, mapped);
    CHECK(cudaDeviceSynchronize());
    printf("%d\n", *managed == *mapped);
    CHECK(cudaFree(managed));
    CHECK(cudaFreeHost(mapped));
}
