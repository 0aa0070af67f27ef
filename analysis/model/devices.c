#include "analysis/model/devices.h"

#include <string.h>

#include "analysis/model/memory.h"

uint64_t devices_unused(struct recorded_devices recorded)
{
    // With MOST_DEVICES there is no such bit, and the difference has all of them.
    return (device_bit(recorded.count) - 1) & ~recorded.used;
}

int devices_first_used(struct recorded_devices recorded)
{
    return __builtin_ctzll(recorded.used);
}

// Any other call leaves that to its context, or only looks an object up.
static bool chooses_device(struct trace *trace, const struct call *call)
{
    struct roles roles;
    trace_roles(trace, call, &roles);
    return (roles.path[ROLE_DEVICE] || roles.path[ROLE_BACKING]) &&
           !allocation_is_on_host(trace, call);
}

static uint64_t devices_with(struct trace *trace, int64_t process, enum object_kind kind)
{
    uint64_t devices = 0;
    struct cursor *cursor = trace_select_kind(trace, process, kind);
    for (struct object object; cursor_next_object(cursor, &object); trace_trim(trace)) {
        struct call creator;
        if (trace_call(trace, object.created, &creator) && chooses_device(trace, &creator))
            devices |= device_bit(allocation_device(trace, &creator));
    }
    cursor_close(cursor);
    return devices;
}

static uint64_t devices_named_by(struct trace *trace, int64_t process, unsigned effects)
{
    uint64_t devices = 0;
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .effects = effects, .driver = true});
    for (struct call call; cursor_next(cursor, &call); trace_trim(trace)) {
        if (call.returned && !call.code)
            devices |= ordinals_named(call.api, trace_arguments(trace, &call));
    }
    cursor_close(cursor);
    return devices;
}

struct recorded_devices devices_recorded(struct trace *trace, int64_t process)
{
    unsigned makes_context = KIND_BIT(EFFECT_RETAIN_CONTEXT) | KIND_BIT(EFFECT_CREATE_CONTEXT);
    struct recorded_devices recorded = {.used = devices_named_by(trace, process, makes_context)};
    while (recorded.count < MOST_DEVICES && process_device(trace, process, recorded.count))
        recorded.count++;
    // These need no such context on their device. A green context is an object of no known kind.
    if (devices_unused(recorded))
        recorded.used |= devices_with(trace, process, OBJECT_PHYSICAL) |
                         devices_with(trace, process, OBJECT_GRAPH_MEMORY) |
                         devices_with(trace, process, OBJECT_OTHER) |
                         devices_named_by(trace, process, KIND_BIT(EFFECT_MOVE_PAGES));
    if (devices_unused(recorded) & devices_with(trace, process, OBJECT_POOL))
        recorded.used |= devices_with(trace, process, OBJECT_POOLED);
    recorded.used = recorded.used ? recorded.used : device_bit(0);
    return recorded;
}

struct choice {
    struct trace *trace;
    int64_t process;
    const struct present_devices *present;
    struct device_map *map;
    uint64_t placed; // recorded devices
    uint64_t taken;  // present ones
};

enum likeness { ANY = 0, SAME_ORDINAL = 1 << 0, SAME_NAME = 1 << 1 };

static bool is_alike(const struct choice *choice, int recorded, int here, unsigned likeness)
{
    const struct device *device = process_device(choice->trace, choice->process, recorded);
    bool same_name = !device || strcmp(device->name, choice->present->names[here]) == 0;
    return (same_name || !(likeness & SAME_NAME)) &&
           (recorded == here || !(likeness & SAME_ORDINAL));
}

static void place(struct choice *choice, uint64_t devices, unsigned likeness)
{
    for (int recorded = 0; recorded < MOST_DEVICES; recorded++) {
        for (int here = 0; here < choice->present->count; here++) {
            if (!(devices & ~choice->placed & device_bit(recorded)) ||
                choice->taken & device_bit(here) || !is_alike(choice, recorded, here, likeness))
                continue;
            choice->map->here[recorded] = here;
            choice->placed |= device_bit(recorded);
            choice->taken |= device_bit(here);
        }
    }
}

bool device_map_make(struct device_map *map, struct trace *trace, int64_t process,
                     const struct present_devices *present)
{
    struct recorded_devices recorded = devices_recorded(trace, process);
    struct choice choice = {.trace = trace, .process = process, .present = present, .map = map};
    *map = (struct device_map){.recorded = recorded};
    place(&choice, recorded.used, SAME_NAME | SAME_ORDINAL);
    place(&choice, recorded.used, SAME_NAME);
    place(&choice, recorded.used, SAME_ORDINAL);
    place(&choice, recorded.used, ANY);
    place(&choice, devices_unused(recorded), SAME_ORDINAL);
    map->absent = devices_unused(recorded) & ~choice.placed;
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        bool exists_only_here = recorded.count && ordinal < present->count;
        if (map->absent & device_bit(ordinal))
            map->here[ordinal] = map->here[devices_first_used(recorded)];
        else if (!(choice.placed & device_bit(ordinal)))
            map->here[ordinal] = exists_only_here ? present->count : ordinal;
    }
    return !(recorded.used & ~choice.placed);
}

uint64_t devices_here(const struct device_map *map, uint64_t recorded)
{
    uint64_t devices = 0;
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++)
        devices |= recorded & device_bit(ordinal) ? device_bit(map->here[ordinal]) : 0;
    return devices;
}
