#include "analysis/model/imports.h"

#include "analysis/model/memory.h"
#include "base/numbers.h"

struct import {
    int64_t process;
    int64_t call;
    uint64_t address;
    uint64_t size; // or 0 if it is not known
};

struct imports {
    bool gathered;
    VECTOR(struct import) list;
};

static void free_imports(void *imports)
{
    free(((struct imports *)imports)->list.items);
}

static const struct imports *imports_of(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct imports), free_imports};
    struct imports *imports = trace_cache(trace, &kind);
    if (imports->gathered)
        return imports;
    imports->gathered = true;
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.effects = KIND_BIT(EFFECT_IMPORT_MEMORY)});
    for (struct call call; cursor_next(cursor, &call);) {
        struct roles roles;
        trace_roles(trace, &call, &roles);
        if (!call.code && roles.value[ROLE_ADDRESS])
            PUSH(&imports->list, (struct import){call.process, call.id, roles.value[ROLE_ADDRESS],
                                                 roles.value[ROLE_SIZE]});
    }
    cursor_close(cursor);
    return imports;
}

// Memory of unknown size fits on a device, and ends before the next allocation.
static bool may_reach(struct trace *trace, const struct call *at, const struct import *import,
                      uint64_t offset)
{
    if (import->size)
        return offset <= import->size;
    uint64_t largest = 0;
    EACH (device, trace_devices(trace))
        largest = larger(largest, device->memory);
    if (offset > (largest ? largest : 1024 * GIB))
        return false;
    object_list between = memory_live_at(trace, at, import->address, offset);
    free(between.items);
    return !between.count;
}

bool imports_may_hold(struct trace *trace, const struct call *at, uint64_t address)
{
    const struct object *own = memory_find(memory_of(trace, at->process), at->id, address);
    EACH (import, &imports_of(trace)->list) {
        bool is_latest = import->call < at->id && !(own && object_is_live(own, import->call));
        if (import->process == at->process && is_latest && address >= import->address &&
            may_reach(trace, at, import, address - import->address))
            return true;
    }
    return false;
}
