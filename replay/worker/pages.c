#include "replay/worker/pages.h"

#include <inttypes.h>

CUresult map_pages(const struct worker *worker, uint64_t start, uint64_t size, int device,
                   uint64_t host_users)
{
    device = (int)device_here(&worker->devices, device);
    host_users = devices_here(&worker->devices, host_users);
    CUmemAccessDesc access[MOST_DEVICES + 1];
    size_t count = 0;
    for (int user = 0; user < MOST_DEVICES; user++) {
        if (host_users & device_bit(user))
            access[count++] = (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, user},
                                                CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    CUmemLocation home = host_users ? (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}
                                    : (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
    access[count++] = (CUmemAccessDesc){home, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = home};
    CUmemGenericAllocationHandle memory;
    CUresult result = driver.cuMemCreate(&memory, size, &properties, 0);
    if (result)
        return result;
    result = driver.cuMemMap(start, size, 0, memory, 0);
    driver.cuMemRelease(memory);
    return result ? result : driver.cuMemSetAccess(start, size, access, count);
}

static void require_support(CUresult result, bool on_host)
{
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        die(STATUS_CANNOT,
            "a replay keeps the recorded addresses with CUDA's virtual memory management, which "
            "this GPU or its driver lacks%s. Replay on another machine",
            on_host ? " for pinned memory" : "");
}

void reserve_addresses(struct worker *worker, const struct action *action)
{
    const struct region *region = &action->region;
    CUdeviceptr address = 0;
    CUresult result = driver.cuMemAddressReserve(&address, region->width, 0, region->address, 0);
    require_support(result, false);
    worker->exchange.progress->reserve_result = result;
    // The address is only a hint to the driver.
    if (result || address != region->address)
        worker_end(worker, ENDING_ADDRESSES_TAKEN);
}

static int keep_only_faults(struct worker *worker, CUresult result, const char *verb)
{
    if (result && !api_result_is_sticky(result))
        worker_refuse(worker, "the replay could not %s its own pages for that memory (%s)", verb,
                      api_result_name(DOMAIN_DRIVER, result));
    return result;
}

int map_placed_memory(struct worker *worker, const struct action *action)
{
    const struct progress *progress = worker->exchange.progress;
    uint64_t users = action->host_users;
    CUresult result =
        map_pages(worker, action->region.address, action->region.width, action->device, users);
    require_support(result, users);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && users)
        die(STATUS_CANNOT,
            "call %" PRId64 " allocates %" PRIu64
            " bytes of pinned memory, which are not free here. Use a machine with more host memory",
            progress->current, action->object->size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        die(STATUS_CANNOT,
            "call %" PRId64 " allocates %" PRIu64
            " bytes, which are not free here. Use a GPU with at least %" PRIu64
            " MiB more free memory",
            progress->current, action->object->size,
            worker_mebibytes_lacking(action->region.width));
    return keep_only_faults(worker, result, "map");
}

int unmap_placed_memory(struct worker *worker, const struct action *action)
{
    return keep_only_faults(worker, driver.cuMemUnmap(action->region.address, action->region.width),
                            "unmap");
}
