// Each kind of memory whose calls name a device: pinned, mapped, pooled and prefetched.
#include <cuda.h>

#include "../programs/program.h"

static const int count = 256;

__global__ void add(int *sums, const int *values)
{
    sums[threadIdx.x] += values[threadIdx.x] + threadIdx.x;
}

static int *map_memory(int device)
{
    const size_t page = 2 << 20;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr base;
    CHECK(cuMemAddressReserve(&base, page, 0, 0, 0));
    CHECK(cuMemCreate(&memory, page, &properties, 0));
    CHECK(cuMemMap(base, page, 0, memory, 0));
    CHECK(cuMemRelease(memory));
    CHECK(cuMemSetAccess(base, page, &access, 1));
    return (int *)base;
}

static int *take_from_pool(int device)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    cudaMemPool_t pool;
    int *values;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMallocFromPoolAsync(&values, count * sizeof(int), pool, 0));
    return values;
}

static int *prefetch(int device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    int *values;
    CHECK(cudaMallocManaged(&values, count * sizeof(int)));
    CHECK(cuMemAdvise_v2((CUdeviceptr)values, count * sizeof(int),
                         CU_MEM_ADVISE_SET_PREFERRED_LOCATION, location));
    CHECK(cuMemPrefetchAsync_v2((CUdeviceptr)values, count * sizeof(int), location, 0, nullptr));
    return values;
}

int main()
{
    const int device = 0;
    int *pinned, *plain;
    CHECK(cudaSetDevice(device));
    CHECK(cudaMallocHost(&pinned, count * sizeof(int)));
    CHECK(cudaMalloc(&plain, count * sizeof(int)));
    for (int i = 0; i < count; i++)
        pinned[i] = 3 * i;
    int *buffers[] = {plain, map_memory(device), take_from_pool(device)};
    for (int *sums : buffers) {
        CHECK(cudaMemset(sums, 0, count * sizeof(int)));
        add<<<1, count>>>(sums, pinned);
        print_sum(sums, count);
    }
    CHECK(cudaFree(prefetch(device)));
}
