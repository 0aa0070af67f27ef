#include "replay/worker/twins.h"

#include <inttypes.h>

#include "replay/worker/pages.h"

static CUresult allocate_twin(const struct worker *worker, const struct twin *twin, uint64_t size,
                              CUdeviceptr *address)
{
    if (twin->object->kind == OBJECT_PINNED)
        return driver.cuMemHostAlloc((void **)address, size, 0);
    if (twin->object->kind != OBJECT_RESERVATION)
        return driver.cuMemAlloc(address, size);
    CUresult result = driver.cuMemAddressReserve(address, size, 0, 0, 0);
    return !result && twin->mapped ? map_pages(worker, *address, PAGE_BYTES, twin->device, 0)
                                   : result;
}

static uint64_t make(struct worker *worker, const struct step *step, const struct twin *twin)
{
    uint64_t size = twin->object->size;
    CUdeviceptr address = 0;
    CUresult result = allocate_twin(worker, twin, size, &address);
    // A call that asks about one address does not depend on the allocation's end.
    worker->twin_is_one_page = result == CUDA_ERROR_OUT_OF_MEMORY && size > PAGE_BYTES &&
                               step->call.api->flags & API_TWIN && step->twins.count == 1 &&
                               twin->object->kind != OBJECT_RESERVATION;
    if (worker->twin_is_one_page)
        result = allocate_twin(worker, twin, size = PAGE_BYTES, &address);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        die(STATUS_CANNOT,
            "to check call %" PRId64 ", the replay needs a second allocation of %" PRIu64
            " bytes, which are not free here. %s",
            worker->exchange.progress->current, size,
            twin->object->kind == OBJECT_PINNED ? "Use a machine with more host memory"
                                                : "Use a GPU with more free memory");
    // After a fault nothing can be allocated, and the call itself will say so.
    if (result && !api_result_is_sticky(result))
        worker_refuse(worker,
                      "the replay checks it on an allocation of its own, which failed with %s",
                      api_result_name(DOMAIN_DRIVER, result));
    return address;
}

static void release(const struct twin *twin, uint64_t address)
{
    if (twin->mapped)
        driver.cuMemUnmap(address, PAGE_BYTES);
    if (twin->object->kind == OBJECT_PINNED)
        driver.cuMemFreeHost((void *)address);
    else if (twin->object->kind == OBJECT_RESERVATION)
        driver.cuMemAddressFree(address, twin->object->size);
    else
        driver.cuMemFree(address);
}

static void switch_context(struct worker *worker, uint64_t *current, uint64_t wanted)
{
    if (*current != wanted)
        driver.cuCtxSetCurrent(
            (CUcontext)handles_translate(&worker->addresses, OBJECT_CONTEXT, wanted));
    *current = wanted;
}

uint64_t *twins_make(struct worker *worker, const struct step *step)
{
    const struct twin *twins = step->twins.items;
    uint64_t *addresses = allocate(step->twins.count * sizeof *addresses);
    uint64_t context = step->context;
    // In its default mode, a capture forbids allocating.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (size_t i = 0; i < step->twins.count; i++) {
        switch_context(worker, &context, twins[i].context);
        addresses[i] = make(worker, step, &twins[i]);
    }
    // Only now, or a later twin could take a freed one's place.
    for (size_t i = 0; i < step->twins.count; i++) {
        if (!twins[i].live)
            release(&twins[i], addresses[i]);
    }
    switch_context(worker, &context, step->context);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return addresses;
}

void twins_free(const struct step *step, uint64_t *addresses, bool freed)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (size_t i = 0; i < step->twins.count && !freed; i++) {
        if (step->twins.items[i].live)
            release(&step->twins.items[i], addresses[i]);
    }
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    free(addresses);
}
