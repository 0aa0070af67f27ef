// Allocations, pinning, and the calls that need one kind of memory.
#include "analysis/explain/inquiry.h"

enum { HOLDERS_NAMED = 4 };

// The live allocations that one line of the program made.
struct holder {
    int64_t bytes; // first, as compare_ids() sorts by it
    const struct frame *location;
    int64_t call;
    int64_t count;
};
typedef VECTOR(struct holder) holder_list;

// What an allocation takes from: a device's ordinal, or one of these.
enum { SUPPLY_HOST = -1, SUPPLY_MANAGED = -2 };

// Where the GPU can fault pages in, managed memory gives way to other memory, and may exceed it.
static int supply_of(struct trace *trace, const struct call *call, bool managed_is_paged)
{
    if (call->api->memory == OBJECT_MANAGED && managed_is_paged)
        return SUPPLY_MANAGED;
    return allocation_is_on_host(trace, call) ? SUPPLY_HOST : allocation_device(trace, call);
}

static void add_holder(struct inquiry *inquiry, holder_list *holders, const struct object *object,
                       const struct call *call)
{
    const struct frame *location = trace_location(inquiry->trace, call);
    EACH (holder, holders) {
        if (holder->location == location) {
            holder->bytes = (int64_t)smaller(sum(holder->bytes, object->size), INT64_MAX);
            holder->count++;
            return;
        }
    }
    PUSH(holders,
         (struct holder){(int64_t)smaller(object->size, INT64_MAX), location, call->id, 1});
}

static void describe_holders(struct inquiry *inquiry, int supply, bool managed_is_paged)
{
    holder_list holders = {0};
    uint64_t total = 0;
    size_t count = 0;
    object_list live = memory_live_at(inquiry->trace, &inquiry->inner.call, 0, UINT64_MAX);
    EACH (object, &live) {
        struct call call;
        if (object->kind == OBJECT_RESERVATION || object->kind == OBJECT_GLOBAL ||
            !trace_call(inquiry->trace, object->created, &call) ||
            supply_of(inquiry->trace, &call, managed_is_paged) != supply)
            continue;
        total = sum(total, object->size);
        count++;
        add_holder(inquiry, &holders, object, &call);
    }
    text_add(&inquiry->diagnosis->message,
             " The process holds %" PRIu64 " bytes in %zu allocation%s.", total, count,
             plural(count));
    if (holders.count)
        qsort(holders.items, holders.count, sizeof *holders.items, compare_ids);
    for (size_t i = 0; i < holders.count && i < HOLDERS_NAMED; i++) {
        const struct holder *holder = &holders.items[holders.count - 1 - i];
        diagnosis_add_detail(inquiry->diagnosis,
                             "%" PRId64 " bytes in %" PRId64 " allocation%s from %s:%d",
                             holder->bytes, holder->count, plural(holder->count),
                             holder->location ? path_base(holder->location->path) : "?",
                             holder->location ? holder->location->line : 0);
        relate(inquiry, holder->call, "memory held");
    }
    free(holders.items);
    free(live.items);
}

static bool explain_out_of_memory(struct inquiry *inquiry, const struct subject *subject)
{
    struct trace *trace = inquiry->trace;
    const struct call *call = &inquiry->inner.call;
    // Only a new allocation is short of memory for its size.
    if (call->api->memory == OBJECT_RESERVATION || call->api->memory == OBJECT_MAPPING)
        return false;
    uint64_t size = roles_allocated_size(&subject->roles);
    bool managed_is_paged = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    int supply = supply_of(trace, call->api->kind == KIND_ALLOCATE ? call : &subject->call,
                           managed_is_paged);
    const struct device *device = process_device(trace, call->process, supply);
    if (device && size > device->memory) {
        conclude(inquiry, "larger-than-device",
                 "It asks for %" PRIu64 " bytes, and the whole device has %" PRIu64 ".", size,
                 device->memory);
        return advise(inquiry, "check how the size is computed, or work in parts");
    }
    struct text *message = &inquiry->diagnosis->message;
    conclude(inquiry, "out-of-memory", "It asks for %" PRIu64 " bytes%s", size,
             supply == SUPPLY_HOST      ? " of pinned host memory"
             : supply == SUPPLY_MANAGED ? " of managed memory"
                                        : "");
    if (device && process_device(trace, call->process, 1))
        text_add(message, " on device %d", supply);
    // The tracer asked about the current context's device.
    uint64_t available;
    if (supply == context_device(trace, call->context) &&
        trace_fact(trace, call->id, FACT_FREE_MEMORY, &available))
        text_add(message, ", and %" PRIu64 " are free", available);
    text_add(message, ".");
    describe_holders(inquiry, supply, managed_is_paged);
    return advise(inquiry, "free what is no longer needed, or ask for less");
}

static bool check_registration(struct inquiry *inquiry, const struct subject *subject)
{
    uint64_t address = subject->roles.value[ROLE_ADDRESS];
    uint64_t size = subject->roles.value[ROLE_SIZE];
    if (!address || !size)
        return conclude(inquiry, "register-nothing",
                        "It registers %" PRIu64 " bytes at 0x%" PRIx64 "; neither may be zero.",
                        size, address);
    object_list overlapping = memory_live_at(inquiry->trace, &inquiry->inner.call, address, size);
    const struct object *other = overlapping.items;
    if (other) {
        uint64_t shared =
            smaller(sum(address, size), other->value + other->size) - larger(address, other->value);
        conclude(inquiry, "register-overlap",
                 "%" PRIu64 " of its %" PRIu64 " bytes overlap %" PRIu64 " bytes of %s.", shared,
                 size, other->size, object_kind_name(other->kind));
        relate_memory(inquiry->diagnosis, inquiry->trace, other, inquiry->inner.call.id);
        advise(inquiry,
               "register each byte of pageable memory once, or unregister the earlier range first");
    }
    free(overlapping.items);
    return other != NULL;
}

static bool check_kind_of_memory(struct inquiry *inquiry, const struct subject *subject)
{
    const char *name = subject->roles.path[ROLE_ADDRESS];
    uint64_t address = subject->roles.value[ROLE_ADDRESS];
    bool needs_pinned = inner_is(inquiry, "*HostGet*");
    if (!name || (!needs_pinned && !inner_is(inquiry, "*MemAdvise") &&
                  !inner_is(inquiry, "*MemPrefetchAsync") && !inner_is(inquiry, "*AttachMemAsync")))
        return false;
    struct object object;
    bool live = memory_at(inquiry->trace, &inquiry->inner.call, address, &object) &&
                object_is_live(&object, inquiry->inner.call.id);
    // Some devices reach pageable memory as they do managed memory.
    bool may_be_pageable = !live && !needs_pinned && address >= NEAR_NULL &&
                           device_limit(inquiry, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    if (may_be_pageable || imports_may_hold(inquiry->trace, &inquiry->inner.call, address))
        return false;
    bool suits = live && object_kind_is_host_visible(object.kind) &&
                 needs_pinned == (object.kind != OBJECT_MANAGED);
    uint64_t needed = live ? sum(address - object.value, subject->roles.value[ROLE_SIZE]) : 0;
    if (suits && needed <= object.size)
        return false;
    if (live)
        relate_memory(inquiry->diagnosis, inquiry->trace, &object, inquiry->inner.call.id);
    if (suits)
        return conclude(inquiry, "allocation-too-small",
                        "It covers %" PRIu64 " bytes of an allocation of %" PRIu64 " bytes.",
                        needed, object.size);
    inquiry->diagnosis->proposal.other_memory = true;
    return conclude(inquiry, needs_pinned ? "not-pinned" : "not-managed",
                    "%s must be %s memory, but it is %s.", name,
                    needs_pinned ? "pinned" : "managed",
                    live ? object_kind_name(object.kind) : "no live allocation of CUDA's");
}

bool explain_allocation(struct inquiry *inquiry)
{
    const struct subject *subject =
        inquiry->outer.call.api->kind == KIND_ALLOCATE ? &inquiry->outer : &inquiry->inner;
    const struct roles *roles = &subject->roles;
    if (subject->call.api->kind != KIND_ALLOCATE && !inner_is(inquiry, "cuMemCreate"))
        return check_kind_of_memory(inquiry, subject_with(inquiry, ROLE_ADDRESS));
    if (subject->call.api->flags & API_OWNED)
        return false;
    static const enum role sizes[] = {ROLE_SIZE, ROLE_WIDTH, ROLE_HEIGHT, ROLE_DEPTH};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        if (roles->path[sizes[i]] &&
            check_wrapped(inquiry, roles->path[sizes[i]], roles->value[sizes[i]]))
            return true;
    }
    if (inquiry->code == CUDA_ERROR_OUT_OF_MEMORY)
        return explain_out_of_memory(inquiry, subject);
    if (subject->call.api->memory == OBJECT_REGISTERED && check_registration(inquiry, subject))
        return true;
    if (!roles_allocated_size(roles))
        return conclude(inquiry, "allocation-empty",
                        "It asks for 0 bytes, which this call does not allow.");
    uint64_t element = value_number_at(inquiry->inner.arguments, "ElementSizeBytes");
    return inner_is(inquiry, "cuMemAllocPitch") && element != 4 && element != 8 && element != 16 &&
           conclude(inquiry, "pitch-element-size",
                    "ElementSizeBytes is %" PRIu64 ", and must be 4, 8 or 16.", element);
}
