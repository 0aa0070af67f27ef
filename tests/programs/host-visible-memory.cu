// Mapped, registered and managed memory that the host rewrites between launches, with no call.
#include "program.h"

struct Table {
    int *entries;
};

__global__ void gather(int *out, int *mapped, const int *registered, const Table *managed)
{
    int i = threadIdx.x;
    out[i] += ++mapped[i] + registered[i] + managed->entries[i];
}

int main()
{
    int *out, *mapped, *on_device, *registered = (int *)aligned_alloc(4096, 4096);
    Table *managed;
    CHECK(cudaMalloc(&out, 256));
    CHECK(cudaMemset(out, 0, 256));
    CHECK(cudaHostAlloc(&mapped, 256, cudaHostAllocMapped));
    CHECK(cudaHostRegister(registered, 4096, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&on_device, registered, 0));
    CHECK(cudaMallocManaged(&managed, 512));
    managed->entries = (int *)managed + 64;
    for (int step = 1; step < 4; step++) {
        for (int i = 0; i < 64; i++)
            mapped[i] = registered[i] = managed->entries[i] = step * i;
        gather<<<1, 64>>>(out, mapped, on_device, managed);
        print_sum(out, 64);
    }
    // The second upload's source is the target of a download that is still pending.
    CHECK(cudaMemcpyAsync(mapped, out, 256, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyAsync(out, mapped + 32, 128, cudaMemcpyHostToDevice));
    print_sum(out, 64);
    CHECK(cudaHostUnregister(registered));
    CHECK(cudaFreeHost(mapped));
    CHECK(cudaFree(managed));
}
