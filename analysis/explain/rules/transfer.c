// Copies and memsets.
#include <driver_types.h>

#include "analysis/explain/inquiry.h"
#include "schema/api/transfer.h"

static const char *verb(const struct transfer *transfer, const struct transfer_side *side)
{
    return side == &transfer->src ? "reads" : transfer->src.path ? "writes" : "sets";
}

static const char *preposition(const struct transfer *transfer, const struct transfer_side *side)
{
    return side == &transfer->src ? "from" : transfer->src.path ? "to" : "in";
}

static void note_access(struct inquiry *inquiry, uint64_t address, const struct transfer_side *side)
{
    inquiry->diagnosis->access_address = address;
    inquiry->diagnosis->access_size = region_span(&side->region);
}

// "It reads 8 bytes at offset 4 from ", for the caller to finish.
static void describe_access(struct inquiry *inquiry, const char *kind,
                            const struct transfer *transfer, const struct transfer_side *side,
                            uint64_t offset)
{
    struct text *message = &inquiry->diagnosis->message;
    const struct region *region = &side->region;
    uint64_t rows = product(region->height, region->depth);
    conclude(inquiry, kind, "It %s %" PRIu64 " bytes", verb(transfer, side), region_span(region));
    if (rows > 1)
        text_add(message, " (%" PRIu64 " rows of %" PRIu64 " bytes, at a pitch of %" PRIu64 ")",
                 rows, region->width, region->pitch);
    if (offset)
        text_add(message, " at offset %" PRIu64, offset);
    text_add(message, " %s ", preposition(transfer, side));
}

static bool check_symbol(struct inquiry *inquiry, const struct transfer *transfer,
                         const struct transfer_side *side)
{
    struct object global;
    if (!trace_symbol(inquiry->trace, &inquiry->outer.call, side->base, &global))
        return false;
    uint64_t needed = sum(side->x, side->region.width);
    if (needed <= global.size)
        return false;
    describe_access(inquiry, "symbol-too-small", transfer, side, side->x);
    inquiry->diagnosis->buffer = global.id;
    note_access(inquiry, sum(global.value, side->x), side);
    text_add(&inquiry->diagnosis->message, "the symbol %s, which has %" PRIu64 " bytes.",
             global.name, global.size);
    return advise(
        inquiry, "declare %s with at least %" PRIu64 " bytes%s", global.name, needed,
        global.size == sizeof(void *)
            ? "; if it is a pointer, copy the data to an allocation, and that address to the symbol"
            : "");
}

static bool check_array(struct inquiry *inquiry, const struct transfer *transfer,
                        const struct transfer_side *side)
{
    struct object array;
    struct subject creator;
    if (!trace_handle(inquiry->trace, &inquiry->inner.call, OBJECT_ARRAY, side->base, &array) ||
        !subject_creator(inquiry, &array, &creator))
        return false;
    const cJSON *shape = value_at(creator.arguments, "pAllocateArray");
    uint64_t element =
        format_size(value_text_at(shape, "Format"), value_number_at(shape, "NumChannels"));
    // The runtime's 3D copies count in elements, and its flat copies run on from row to row.
    bool in_elements = inner_is(inquiry, "cudaMemcpy3D*");
    bool flat = !inquiry->inner.roles.path[ROLE_HEIGHT];
    uint64_t rows = larger(value_number_at(shape, "Height"), 1);
    uint64_t width = product(value_number_at(shape, "Width"), in_elements ? 1 : element);
    const struct {
        const char *unit;
        uint64_t end, limit;
    } axes[] = {
        {in_elements ? "elements a row"
         : flat      ? "bytes"
                     : "bytes a row",
         sum(side->x, side->region.width), flat ? product(width, rows) : width},
        {"rows", sum(side->y, side->region.height), rows},
        {"slices", sum(side->z, side->region.depth), larger(value_number_at(shape, "Depth"), 1)},
    };
    for (size_t i = 0; element && i < LENGTH(axes); i++) {
        if (axes[i].end <= axes[i].limit)
            continue;
        conclude(inquiry, "copy-past-array",
                 "It %s up to %" PRIu64 " %s %s an array that has %" PRIu64 ".",
                 verb(transfer, side), axes[i].end, axes[i].unit, preposition(transfer, side),
                 axes[i].limit);
        relate(inquiry, array.created, "allocated");
        return advise(
            inquiry,
            "keep the offset and the extent inside the array, whose elements have %" PRIu64
            " bytes",
            element);
    }
    return false;
}

static bool check_mappings(struct inquiry *inquiry, const struct transfer *transfer,
                           const struct transfer_side *side, const struct object *object)
{
    uint64_t start = side->region.address;
    uint64_t end = start;
    object_list ranges =
        memory_live_at(inquiry->trace, &inquiry->inner.call, start, region_span(&side->region));
    EACH (range, &ranges) {
        if (range->kind == OBJECT_MAPPING && range->value <= end)
            end = range->value + range->size;
    }
    free(ranges.items);
    if (end - start >= region_span(&side->region))
        return false;
    describe_access(inquiry, "copy-past-mapping", transfer, side, 0);
    text_add(&inquiry->diagnosis->message,
             "reserved addresses, of which only the first %" PRIu64 " bytes are mapped.",
             end - start);
    relate_unmapping(inquiry, end, 1);
    relate_memory(inquiry->diagnosis, inquiry->trace, object, inquiry->inner.call.id);
    return advise(inquiry,
                  "map the whole range with cuMemMap, and grant access with cuMemSetAccess");
}

// Which of the two calls a transfer was taken from.
static const struct subject *described_by(const struct inquiry *inquiry,
                                          const struct transfer *transfer)
{
    return transfer->width_path == inquiry->outer.roles.path[ROLE_WIDTH] ? &inquiry->outer
                                                                         : &inquiry->inner;
}

static void propose_width(struct inquiry *inquiry, const struct transfer *transfer, uint64_t bytes)
{
    bool flat = transfer->dst.region.height == 1 && transfer->dst.region.depth == 1;
    if (flat && transfer->element)
        propose(inquiry, described_by(inquiry, transfer), transfer->width_path,
                bytes / transfer->element);
}

static bool check_bounds(struct inquiry *inquiry, const struct transfer *transfer,
                         const struct transfer_side *side, const struct object *object)
{
    if (object->kind == OBJECT_MAPPING || object->kind == OBJECT_RESERVATION)
        return check_mappings(inquiry, transfer, side, object);
    uint64_t offset = side->region.address - object->value;
    uint64_t needed = sum(offset, region_span(&side->region));
    if (needed <= object->size)
        return false;
    struct text *message = &inquiry->diagnosis->message;
    bool global = object->kind == OBJECT_GLOBAL;
    describe_access(inquiry, global ? "symbol-too-small" : "allocation-too-small", transfer, side,
                    offset);
    if (global)
        text_add(message, "the symbol %s, which has %" PRIu64 " bytes.", object->name,
                 object->size);
    else
        text_add(message, "%s allocation of %" PRIu64 " bytes.",
                 object_kind_is_host_visible(object->kind) && object->kind != OBJECT_MANAGED
                     ? "a pinned"
                     : "an",
                 object->size);
    relate_memory(inquiry->diagnosis, inquiry->trace, object, inquiry->inner.call.id);

    const struct object *former =
        memory_find(memory_of(inquiry->trace, object->process), object->created, side->base);
    if (former && former->value == side->base && former->size >= needed) {
        text_add(message,
                 " The pointer may be stale: an allocation of %" PRIu64
                 " bytes was at this address before.",
                 former->size);
        relate(inquiry, former->destroyed, "freed");
    }
    propose_width(inquiry, transfer, object->size - smaller(offset, object->size));
    return advise(inquiry, "%s at least %" PRIu64 " bytes, or %s at most %" PRIu64,
                  global ? "declare" : "allocate", needed, transfer->src.path ? "copy" : "set",
                  object->size - smaller(offset, object->size));
}

static bool is_device_memory(struct inquiry *inquiry, uint64_t address)
{
    struct object object;
    return memory_at(inquiry->trace, &inquiry->inner.call, address, &object) &&
           object_is_live(&object, inquiry->inner.call.id) && !object_kind_is_pinned(object.kind);
}

static bool check_swapped(struct inquiry *inquiry, const struct transfer *transfer)
{
    const struct transfer_side *host =
        transfer->src.space == SPACE_HOST ? &transfer->src : &transfer->dst;
    const struct transfer_side *device = host == &transfer->src ? &transfer->dst : &transfer->src;
    struct object object;
    if (host->space != SPACE_HOST || device->space != SPACE_DEVICE || !device->base ||
        !is_device_memory(inquiry, host->base) ||
        memory_at(inquiry->trace, &inquiry->inner.call, device->base, &object) ||
        imports_may_hold(inquiry->trace, &inquiry->inner.call, device->base))
        return false;
    conclude(inquiry, "copy-arguments-swapped",
             "The copy is %s, but %s is device memory and %s is host memory: they look swapped.",
             transfer_direction(transfer), host->path, device->path);
    memory_at(inquiry->trace, &inquiry->inner.call, host->base, &object);
    note_access(inquiry, host->region.address, host);
    relate_memory(inquiry->diagnosis, inquiry->trace, &object, inquiry->inner.call.id);
    return advise(inquiry,
                  "put the destination first and the source second, or correct the direction");
}

static bool check_linear(struct inquiry *inquiry, const struct transfer *transfer,
                         const struct transfer_side *side)
{
    struct object object;
    bool known = memory_at(inquiry->trace, &inquiry->inner.call, side->base, &object);
    bool may_be_pageable = side->space != SPACE_DEVICE && side->base >= 4 * KIB;
    if ((may_be_pageable && !known) ||
        imports_may_hold(inquiry->trace, &inquiry->inner.call, side->base))
        return false;
    bool found = check_device_address(inquiry, side->path, side->base, &object) ||
                 check_bounds(inquiry, transfer, side, &object);
    if (found)
        note_access(inquiry, side->region.address, side);
    return found;
}

static bool check_short_pitch(struct inquiry *inquiry, const struct transfer *transfer,
                              const struct transfer_side *side)
{
    uint64_t needed = sum(side->x, side->region.width);
    bool width_in_elements =
        inner_is(inquiry, "cudaMemcpy3D*") &&
        (transfer->src.space == SPACE_ARRAY || transfer->dst.space == SPACE_ARRAY);
    if (!side->pitch_path || !side_is_linear(side) || side->region.pitch >= needed)
        return false;
    conclude(inquiry, "pitch-below-width",
             "%s is %" PRIu64 " bytes, less than the %" PRIu64 " %s of a row (%s).",
             side->pitch_path, side->region.pitch, needed, width_in_elements ? "elements" : "bytes",
             transfer->width_path);
    if (!width_in_elements)
        propose(inquiry, described_by(inquiry, transfer), side->pitch_path, needed);
    return advise(inquiry, "give the pitch in bytes, from the start of one row to the next");
}

static bool check_pitch(struct inquiry *inquiry, const struct transfer *transfer,
                        const struct transfer_side *side)
{
    const struct region *region = &side->region;
    if (!side->pitch_path || !side_is_linear(side))
        return false;
    if ((region->height > 1 || region->depth > 1 || inquiry->code != CUDA_ERROR_INVALID_VALUE) &&
        check_short_pitch(inquiry, transfer, side))
        return true;
    if (region->depth > 1 && side->rows < sum(side->y, region->height)) {
        conclude(inquiry, "slice-below-height",
                 "The slices of %s have %" PRIu64 " rows, but the call %s up to row %" PRIu64
                 " of each.",
                 side->path, side->rows, verb(transfer, side), sum(side->y, region->height));
        return advise(inquiry, "give the height of a whole slice of that buffer");
    }
    uint64_t limit = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    return limit && region->pitch > limit &&
           conclude(inquiry, "pitch-too-large",
                    "%s is %" PRIu64 " bytes, and the device allows %" PRIu64 ".", side->pitch_path,
                    region->pitch, limit);
}

static bool check_alignment(struct inquiry *inquiry, const struct transfer *transfer)
{
    const struct transfer_side *side = &transfer->dst;
    bool bad_pitch =
        transfer->element && side->region.height > 1 && side->region.pitch % transfer->element;
    if (!transfer->element || (!bad_pitch && side->base % transfer->element == 0))
        return false;
    conclude(inquiry, "memset-misaligned",
             "%s is not a multiple of %" PRIu64 ", the size of the values that it sets.",
             bad_pitch ? side->pitch_path : side->path, transfer->element);
    return advise(inquiry, "align it, or set single bytes");
}

static bool check_subject(struct inquiry *inquiry, const struct subject *subject)
{
    struct transfer transfer;
    if (!transfer_describe(&transfer, &subject->roles))
        return false;
    const struct transfer_side *sides[] = {&transfer.dst, &transfer.src};
    if (transfer.bad_direction || inquiry->code == cudaErrorInvalidMemcpyDirection) {
        struct text kind = {0};
        value_format(&kind, value_at(subject->arguments, subject->roles.path[ROLE_DIRECTION]), 0);
        conclude(inquiry, "copy-direction",
                 "kind is %s, which is not a direction that this call takes.", text_string(&kind));
        text_free(&kind);
        return advise(inquiry, "pass the matching cudaMemcpyKind, or cudaMemcpyDefault");
    }
    if (check_wrapped(inquiry, transfer.width_path, subject->roles.value[ROLE_WIDTH]) ||
        check_pitch(inquiry, &transfer, &transfer.dst) ||
        check_pitch(inquiry, &transfer, &transfer.src) || check_swapped(inquiry, &transfer))
        return true;
    for (size_t i = 0; i < LENGTH(sides); i++) {
        const struct transfer_side *side = sides[i];
        if ((side->space == SPACE_SYMBOL && check_symbol(inquiry, &transfer, side)) ||
            (side->space == SPACE_ARRAY && subject == &inquiry->inner &&
             check_array(inquiry, &transfer, side)) ||
            (side_is_linear(side) && check_linear(inquiry, &transfer, side)))
            return true;
    }
    return check_alignment(inquiry, &transfer);
}

bool explain_transfer(struct inquiry *inquiry)
{
    if (inquiry->outer.call.code == cudaErrorInvalidSymbol &&
        inquiry->outer.roles.path[ROLE_SYMBOL]) {
        conclude(inquiry, "not-a-symbol",
                 "symbol is 0x%" PRIx64 ", which is not a __device__ or __constant__ variable.",
                 inquiry->outer.roles.value[ROLE_SYMBOL]);
        return advise(inquiry, "pass the variable itself: not its name as a string, its address "
                               "with &, or a device pointer");
    }
    // The outer call has the user's names. The inner one has bytes where the outer has elements.
    if (check_subject(inquiry, &inquiry->outer) || check_subject(inquiry, &inquiry->inner))
        return true;
    // Only some calls look at the pitch of a single row, so every other reason comes first.
    struct transfer transfer;
    return inquiry->outer.call.api->kind == KIND_COPY &&
           transfer_describe(&transfer, &inquiry->outer.roles) &&
           ((transfer.dst.region.pitch && check_short_pitch(inquiry, &transfer, &transfer.dst)) ||
            (transfer.src.region.pitch && check_short_pitch(inquiry, &transfer, &transfer.src)));
}
