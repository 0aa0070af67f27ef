#include "tracer/inject/memory/batches.h"

#include <cupti.h>

#include "base/driver.h"
#include "tracer/inject/memory/copies.h"
#include "tracer/inject/memory/looks.h"
#include "tracer/inject/memory/streams.h"

#if CUDA_VERSION >= 12080

struct batch {
    struct traced_thread *thread;
    uint64_t stream;
};

static struct transfer_side side_at(uint64_t address, uint64_t size)
{
    return (struct transfer_side){.space = SPACE_ANY, .region = region_of(address, size)};
}

// The part of a side that holds so many of the copy's packed bytes, within one row or unbroken.
static struct transfer_side part_of(const struct transfer_side *side, uint64_t offset,
                                    uint64_t size)
{
    uint64_t run;
    if (side_is_linear(side))
        return side_at(region_locate(&side->region, offset, &run), size);
    struct transfer_side part = *side;
    uint64_t row = offset / side->region.width;
    part.y += row % side->region.height;
    part.z += row / side->region.height;
    return part;
}

static bool is_unbroken(const struct transfer_side *side)
{
    return side_is_linear(side) && region_span(&side->region) == region_bytes(&side->region);
}

// A batch's payloads are unbroken ranges, so that a replay needs no geometry to place them. Even
// pageable memory may be read and written after the call has returned.
static void add_side(struct batch *batch, enum payload_role role, const struct transfer_side *side,
                     const struct transfer_side *other, bool in_order)
{
    if (copies_residence(side) == ON_DEVICE)
        return;
    const struct region *region = &side->region;
    uint64_t step = is_unbroken(side) && is_unbroken(other) ? region_bytes(region) : region->width;
    for (uint64_t offset = 0; offset < region_bytes(region); offset += step) {
        struct transfer_side near = part_of(side, offset, step);
        struct transfer_side far = part_of(other, offset, step);
        copies_record_side(batch->thread, role, &near, &far, batch->stream,
                           in_order ? COPY_IS_QUEUED_EVEN_IF_PAGEABLE : COPY_IS_OVER);
    }
    if (role == PAYLOAD_READBACK)
        looks_note_write(batch->thread,
                         (struct touch){region->address, region_span(region), .writes = true},
                         streams_identity(batch->thread, batch->stream));
}

static void add_copy(struct batch *batch, struct transfer_side source, struct transfer_side target,
                     CUmemcpySrcAccessOrder order)
{
    add_side(batch, PAYLOAD_UPLOAD, &source, &target, order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
    add_side(batch, PAYLOAD_READBACK, &target, &source, true);
}

static void add_flat_copies(struct batch *batch, const cuMemcpyBatchAsync_params *call)
{
    for (size_t i = 0, chosen = 0; i < call->count; i++) {
        chosen += chosen + 1 < call->numAttrs && call->attrsIdxs[chosen + 1] <= i;
        add_copy(batch, side_at(call->srcs[i], call->sizes[i]),
                 side_at(call->dsts[i], call->sizes[i]),
                 call->numAttrs ? call->attrs[chosen].srcAccessOrder
                                : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
    }
}

// An extent counts the elements of an array, if the copy has one.
static uint64_t element_size(struct batch *batch, const CUmemcpy3DOperand *other)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {0};
    if (other->type != CU_MEMCPY_OPERAND_TYPE_ARRAY)
        return 1;
    driver.cuArray3DGetDescriptor(&shape, other->op.array.array);
    switch (shape.Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return shape.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return product(2, shape.NumChannels);
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return product(4, shape.NumChannels);
    default:
        channel_send_note(batch->thread, RECORD_WARNING, 0,
                          "host data of a batched copy with a packed array is not recorded");
        return 0;
    }
}

static struct transfer_side side_of(const CUmemcpy3DOperand *operand, CUextent3D extent,
                                    uint64_t element)
{
    struct transfer_side side = {.space = SPACE_ANY,
                                 .region = {.width = element * extent.width,
                                            .height = extent.height,
                                            .depth = extent.depth}};
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER) {
        side.region.address = operand->op.ptr.ptr;
        side.region.pitch = element * larger(operand->op.ptr.rowLength, extent.width);
        side.region.slice_pitch =
            side.region.pitch * larger(operand->op.ptr.layerHeight, extent.height);
    } else {
        side.space = SPACE_ARRAY;
        side.base = (uintptr_t)operand->op.array.array;
        side.x = element * operand->op.array.offset.x;
        side.y = operand->op.array.offset.y;
        side.z = operand->op.array.offset.z;
    }
    return side;
}

static void add_volume(struct batch *batch, const CUDA_MEMCPY3D_BATCH_OP *copy)
{
    bool from_pointer = copy->src.type == CU_MEMCPY_OPERAND_TYPE_POINTER;
    if (!from_pointer && copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return;
    uint64_t element = element_size(batch, from_pointer ? &copy->dst : &copy->src);
    if (!element)
        return;
    add_copy(batch, side_of(&copy->src, copy->extent, element),
             side_of(&copy->dst, copy->extent, element), copy->srcAccessOrder);
}

void batches_record(struct traced_thread *thread, const struct api *api, const void *parameters)
{
    struct batch batch = {thread, streams_of_call(api, parameters)};
    // The variants of each call differ only in later arguments.
    const cuMemcpy3DBatchAsync_params *volumes = parameters;
    bool flat = api_is(api, "cuMemcpyBatchAsync");
    if (flat)
        add_flat_copies(&batch, parameters);
    for (size_t i = 0; !flat && i < volumes->numOps; i++)
        add_volume(&batch, &volumes->opList[i]);
}

#else

// These headers describe no batched copy, so none comes here.
void batches_record(struct traced_thread *thread, const struct api *api, const void *parameters)
{
    (void)thread;
    (void)api;
    (void)parameters;
}

#endif
