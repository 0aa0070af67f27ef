#include "tracer/inject/memory/copies.h"

#include "base/driver.h"
#include "tracer/inject/memory/mapped.h"
#include "tracer/inject/memory/staging.h"
#include "tracer/inject/memory/streams.h"

#define LARGEST_FAILED_UPLOAD (64 * MIB)

enum residence copies_residence(const struct transfer_side *side)
{
    if (!side_is_linear(side) || !region_bytes(&side->region))
        return ON_DEVICE;
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *values[] = {&type, &managed};
    if (driver.cuPointerGetAttributes(2, names, values, side->region.address) != CUDA_SUCCESS)
        return ON_DEVICE;
    if (managed)
        return mapped_describe(side->region.address, &(struct allocation){0}) ? MANAGED : ON_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? PINNED : type ? ON_DEVICE : PAGEABLE;
}

static void record_queued(struct traced_thread *thread, const struct host_range *range,
                          const struct transfer_side *other, uint64_t stream, bool is_io)
{
    // The host may reuse its own memory at once, so a copy within it has no side to take.
    enum residence far = copies_residence(other);
    if ((far == ON_DEVICE || far == MANAGED) && staging_add(thread, range, other, stream, !is_io))
        return;
    if (is_io) {
        channel_send_note(thread, RECORD_WARNING, 0, IO_MEMORY_WARNING);
        return;
    }
    bool is_over = streams_wait(stream);
    if (is_over || range->role == PAYLOAD_UPLOAD)
        payload_send(thread, range, 0);
    if (!is_over)
        channel_send_note(thread, RECORD_WARNING, 0,
                          range->role == PAYLOAD_UPLOAD
                              ? "the source of an asynchronous copy was read at its call, and may "
                                "not be what the GPU got"
                              : "what an asynchronous copy read back is not recorded");
}

enum residence copies_record_side(struct traced_thread *thread, enum payload_role role,
                                  const struct transfer_side *side,
                                  const struct transfer_side *other, uint64_t stream,
                                  enum copy_timing timing)
{
    enum residence residence = copies_residence(side);
    // What a queued copy puts into managed memory is compared at the wait for it.
    if (residence == ON_DEVICE ||
        (residence == MANAGED && role == PAYLOAD_READBACK &&
         (timing != COPY_IS_OVER || copies_residence(other) != ON_DEVICE)))
        return residence;
    struct allocation holder = {0};
    // The driver has touched pageable memory by now only if the call declared it as host memory.
    bool safe = residence == PAGEABLE
                    ? side->space == SPACE_HOST ||
                          (side->space == SPACE_ANY && timing != COPY_IS_QUEUED_EVEN_IF_PAGEABLE)
                    : mapped_describe(side->region.address, &holder) &&
                          holder.source == FROM_DRIVER &&
                          region_span(&side->region) <= holder.range.end - side->region.address;
    struct host_range range = {role, side->region, .careful = !safe};
    if (timing >= (residence == PAGEABLE ? COPY_IS_QUEUED_EVEN_IF_PAGEABLE : COPY_IS_QUEUED))
        record_queued(thread, &range, other, stream, holder.is_io);
    else if (holder.is_io)
        channel_send_note(thread, RECORD_WARNING, 0, IO_MEMORY_WARNING);
    else
        payload_send(thread, &range, 0);
    return residence;
}

void copies_record_failed(struct traced_thread *thread, const struct roles *roles)
{
    struct transfer transfer;
    struct allocation holder;
    if (!transfer_describe(&transfer, roles) || transfer.src.space == SPACE_DEVICE ||
        copies_residence(&transfer.src) == ON_DEVICE ||
        (mapped_describe(transfer.src.region.address, &holder) && holder.is_io))
        return;
    // Stored unpacked, as a corrected copy may have other dimensions.
    uint64_t size = smaller(region_span(&transfer.src.region), LARGEST_FAILED_UPLOAD);
    payload_send(thread,
                 &(struct host_range){PAYLOAD_MAPPED, region_of(transfer.src.region.address, size),
                                      .careful = true},
                 0);
}
