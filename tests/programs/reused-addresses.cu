// Pageable memory that lies where device and pinned memory was.
#include <sys/mman.h>

#include "program.h"

// malloc() does the same by chance.
static int *map_at(void *address)
{
    void *mapped = mmap(address, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapped != address);
    return (int *)mapped;
}

static void use_as_host_memory(int *result, void *freed)
{
    int *host = map_at(freed);
    for (int i = 0; i < 1024; i++)
        host[i] = i;
    CHECK(cudaMemcpy(result, host, 256, cudaMemcpyDefault));
    CHECK(cudaMemcpy(host + 64, result, 256, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy2D(result, 64, host + 60, 128, 64, 4, cudaMemcpyHostToDevice));
    print_sum(result, 64);
}

int main()
{
    const size_t size = 256 << 20;
    int *result;
    char *device, *pinned, *other;
    CHECK(cudaMalloc(&result, 256));
    CHECK(cudaMalloc(&device, size));
    CHECK(cudaMallocHost(&pinned, size));
    CHECK(cudaMalloc(&other, size));
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(other));
    use_as_host_memory(result, device + size / 2);
    use_as_host_memory(result, pinned + size / 2);

    int *registered = map_at(other + size / 2);
    registered[3] = 7;
    CHECK(cudaHostRegister(registered, 4096, cudaHostRegisterDefault));
    CHECK(cudaMemcpyAsync(result, registered, 256, cudaMemcpyHostToDevice));
    print_sum(result, 64);
    CHECK(cudaHostUnregister(registered));
}
