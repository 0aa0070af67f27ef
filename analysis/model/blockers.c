#include "analysis/model/blockers.h"

#include <cuda.h>

#include "analysis/model/collectives.h"
#include "base/map.h"

static void add_collectives(struct trace *trace, int64_t process, int64_t last,
                            blocker_list *blockers)
{
    struct call call;
    const char *reason = NULL;
    struct cursor *cursor = trace_select_collectives(trace, process);
    for (struct collective each;
         !reason && cursor_next_collective(cursor, &each) && (!last || each.call <= last);) {
        reason = collective_obstacle(trace, &each);
        if (reason && trace_call(trace, each.call, &call))
            PUSH(blockers, (struct blocker){call, call.api->name, reason});
    }
    cursor_close(cursor);

    // A launch that counts as the program's is one that no recorded collective stands for.
    struct call_filter kernels = {.process = process,
                                  .last = last,
                                  .kernels = NCCL_KERNELS,
                                  .kinds = KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_NODE)};
    if (trace_has_kernel(trace, NCCL_KERNELS) && trace_find(trace, kernels, &call))
        PUSH(blockers, (struct blocker){trace_outermost(trace, &call),
                                        trace_kernel_name(trace, call.kernel), NCCL_KERNEL_REASON});
}

blocker_list blockers_find(struct trace *trace, int64_t process, int64_t until)
{
    blocker_list blockers = {0};
    struct map seen = {0};
    struct call call;
    int64_t last = until && trace_call(trace, until, &call) ? until + call.span : until;
    EACH (each, trace_processes(trace)) {
        const struct cut *cut = trace_cut(trace, each->id);
        if (cut && !cut->has_snapshot && (!process || process == each->id) &&
            trace_find(
                trace,
                (struct call_filter){
                    .process = each->id, .first = cut->before, .last = last, .outermost = true},
                &call))
            PUSH(&blockers, (struct blocker){call, call.api->name, NO_SNAPSHOT_REASON});
    }
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .last = last, .unsupported = true});
    while (cursor_next(cursor, &call)) {
        if (call.code == CUDA_ERROR_DEINITIALIZED)
            continue;
        if (!map_get(&seen, (uintptr_t)call.api))
            PUSH(&blockers,
                 (struct blocker){trace_outermost(trace, &call), call.api->name, call.api->reason});
        map_set(&seen, (uintptr_t)call.api, 1);
    }
    cursor_close(cursor);
    map_free(&seen, NULL);
    add_collectives(trace, process, last, &blockers);
    return blockers;
}
