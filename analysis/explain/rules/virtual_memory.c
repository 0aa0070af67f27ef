// Reservations, physical allocations and mappings.
#include <string.h>

#include "analysis/explain/inquiry.h"

static bool check_granularity(struct inquiry *inquiry)
{
    static const char *const names[] = {"size", "ptr", "offset", "addr"};
    uint64_t granularity = inquiry_fact(inquiry, FACT_GRANULARITY);
    if (!code_fits(inquiry, "vmm-granularity"))
        return false;
    for (size_t i = 0; granularity && i < LENGTH(names); i++) {
        uint64_t value = value_number_at(inquiry->inner.arguments, names[i]);
        if (value % granularity == 0)
            continue;
        if (i % 2)
            conclude(inquiry, "vmm-granularity", "%s is 0x%" PRIx64, names[i], value);
        else
            conclude(inquiry, "vmm-granularity", "%s is %" PRIu64, names[i], value);
        text_add(&inquiry->diagnosis->message,
                 ", which is not a multiple of the granularity, %" PRIu64 " bytes.", granularity);
        if (!i)
            propose(inquiry, &inquiry->inner, names[i], round_up(value, granularity));
        return i ? advise(inquiry, "align it to what cuMemGetAllocationGranularity gives")
                 : advise(inquiry, "round the size up to %" PRIu64, round_up(value, granularity));
    }
    return false;
}

static bool check_physical_size(struct inquiry *inquiry, uint64_t size)
{
    const cJSON *arguments = inquiry->inner.arguments;
    struct object physical;
    struct subject creator;
    if (!trace_handle(inquiry->trace, &inquiry->inner.call, OBJECT_PHYSICAL,
                      value_number_at(arguments, "handle"), &physical) ||
        !subject_creator(inquiry, &physical, &creator) || !creator.roles.path[ROLE_SIZE])
        return false;
    uint64_t offset = value_number_at(arguments, "offset");
    if (!offset && size == creator.roles.value[ROLE_SIZE])
        return false;
    conclude(inquiry, "vmm-map-size",
             "It maps %" PRIu64 " bytes at offset %" PRIu64 " of a physical allocation of %" PRIu64
             " bytes.",
             size, offset, creator.roles.value[ROLE_SIZE]);
    relate(inquiry, physical.created, "created");
    if (!offset)
        propose(inquiry, &inquiry->inner, "size", creator.roles.value[ROLE_SIZE]);
    return advise(inquiry, "map the whole physical allocation, from offset 0");
}

void relate_unmapping(struct inquiry *inquiry, uint64_t start, uint64_t size)
{
    struct cursor *cursor = earlier_calls(inquiry, (struct call_filter){.names = "cuMemUnmap"});
    bool found = false;
    struct call call;
    while (!found && cursor_next(cursor, &call)) {
        struct subject unmap = subject_of(inquiry->trace, &call);
        uint64_t address = unmap.roles.value[ROLE_ADDRESS];
        found = !call.code && address < sum(start, size) &&
                start < sum(address, unmap.roles.value[ROLE_SIZE]);
    }
    cursor_close(cursor);
    if (found)
        relate(inquiry, call.id, "unmapped");
}

static bool check_against_ranges(struct inquiry *inquiry, const object_list *ranges, uint64_t start,
                                 uint64_t size)
{
    const struct object *reservation = NULL;
    const struct object *mapping = NULL;
    uint64_t mapped = 0;
    bool cuts_mapping = false;
    EACH (range, ranges) {
        if (range->kind == OBJECT_RESERVATION && object_holds(range, start))
            reservation = range;
        if (range->kind != OBJECT_MAPPING)
            continue;
        mapping = mapping ? mapping : range;
        mapped +=
            smaller(range->value + range->size, sum(start, size)) - larger(range->value, start);
        cuts_mapping |= range->value < start || range->value + range->size > sum(start, size);
    }
    if (!reservation) {
        struct object former;
        if (memory_at(inquiry->trace, &inquiry->inner.call, start, &former))
            relate_memory(inquiry->diagnosis, inquiry->trace, &former, inquiry->inner.call.id);
        return conclude(inquiry, "vmm-not-reserved",
                        "ptr is 0x%" PRIx64 ", which lies in no live reservation.", start);
    }

    uint64_t offset = start - reservation->value;
    if (sum(offset, size) > reservation->size ||
        (inner_is(inquiry, "cuMemAddressFree") && size != reservation->size))
        conclude(inquiry, "vmm-past-reservation",
                 "It covers %" PRIu64 " bytes at offset %" PRIu64 " of a reservation of %" PRIu64
                 " bytes.",
                 size, offset, reservation->size);
    else if (mapping && (inner_is(inquiry, "cuMemMap") || inner_is(inquiry, "cuMemAddressFree")))
        conclude(inquiry, "vmm-still-mapped",
                 "%" PRIu64 " of its %" PRIu64 " bytes are still mapped.", mapped, size);
    else if ((inner_is(inquiry, "cuMemSetAccess") || inner_is(inquiry, "cuMemUnmap")) &&
             (mapped < size || cuts_mapping))
        conclude(inquiry, "vmm-partly-mapped",
                 "The range must consist of whole mappings, but %" PRIu64 " of its %" PRIu64
                 " bytes are mapped%s.",
                 mapped, size, cuts_mapping ? ", and it cuts through a mapping" : "");
    else
        return false;
    if (mapped < size && strcmp(inquiry->diagnosis->kind, "vmm-partly-mapped") == 0)
        relate_unmapping(inquiry, start, size);
    if (mapping)
        relate(inquiry, mapping->created, "mapped");
    relate(inquiry, reservation->created, "reserved");
    return true;
}

bool explain_virtual_memory(struct inquiry *inquiry)
{
    bool creates = inner_is(inquiry, "cuMemCreate") || inner_is(inquiry, "cuMemAddressReserve");
    if (!(inquiry->inner.call.api->flags & API_GRANULAR))
        return false;
    uint64_t start = inquiry->inner.roles.value[ROLE_ADDRESS];
    uint64_t size = inquiry->inner.roles.value[ROLE_SIZE];
    if (check_wrapped(inquiry, "size", size) || check_granularity(inquiry))
        return true;
    uint64_t alignment = value_number_at(inquiry->inner.arguments, "alignment");
    if (creates)
        return alignment & (alignment - 1) &&
               conclude(inquiry, "vmm-granularity",
                        "alignment is %" PRIu64 ", which is not a power of two.", alignment);

    object_list ranges =
        memory_live_at(inquiry->trace, &inquiry->inner.call, start, larger(size, 1));
    bool found = inquiry->code != CUDA_ERROR_NOT_SUPPORTED &&
                 check_against_ranges(inquiry, &ranges, start, size);
    free(ranges.items);
    return found || (inner_is(inquiry, "cuMemMap") && check_physical_size(inquiry, size));
}
