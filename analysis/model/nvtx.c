#include "analysis/model/nvtx.h"

#include <string.h>

#include "base/text.h"

struct range {
    int64_t process;
    int64_t tid; // 0 for one that belongs to no thread
    int64_t start, end;
    const char *name;
};

struct ranges {
    bool is_loaded;
    VECTOR(struct range) list;
    struct map names; // by their hash
};

static void free_ranges(void *cache)
{
    struct ranges *ranges = cache;
    free(ranges->list.items);
    map_free(&ranges->names, free);
}

static const char *keep_name(struct ranges *ranges, const struct nvtx_range *range)
{
    uint64_t key = hash_bytes(range->name, strlen(range->name),
                              hash_bytes(range->domain, strlen(range->domain), 0));
    if (!map_get(&ranges->names, key))
        map_set_pointer(
            &ranges->names, key,
            format_string("%s%s%s", range->domain, *range->domain ? ":" : "", range->name));
    return map_get_pointer(&ranges->names, key);
}

static const struct ranges *ranges_of(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct ranges), free_ranges};
    struct ranges *ranges = trace_cache(trace, &kind);
    if (ranges->is_loaded)
        return ranges;
    ranges->is_loaded = true;
    struct cursor *cursor = trace_select_ranges(trace, 0);
    for (struct nvtx_range range; cursor_next_range(cursor, &range);) {
        // NCCL's own say nothing of the program, and one of them stays open to the end.
        if (range.kind == RANGE_KIND_MARK || strcmp(range.domain, "NCCL") == 0)
            continue;
        PUSH(&ranges->list,
             (struct range){.process = range.process,
                            .tid = range.kind == RANGE_KIND_PUSHED ? range.tid : 0,
                            .start = range.start,
                            .end = range.ended ? range.start + range.duration : INT64_MAX,
                            .name = keep_name(ranges, &range)});
    }
    cursor_close(cursor);
    return ranges;
}

static bool is_open(const struct range *range, int64_t process, int64_t time)
{
    return range->process == process && range->start <= time && time < range->end;
}

static bool runs_backward_passes(const struct thread *thread)
{
    return strncmp(thread->name, "pt_autograd", strlen("pt_autograd")) == 0;
}

// The thread that asked for a backward pass waits inside its ranges. That is the only other one
// with a range open, or else taken to be the main thread.
static int64_t find_caller(struct trace *trace, const struct thread *worker, int64_t time)
{
    int64_t only = 0;
    bool are_several = false;
    EACH (range, &ranges_of(trace)->list) {
        if (!range->tid || range->tid == worker->tid || !is_open(range, worker->process, time))
            continue;
        are_several |= only && only != range->tid;
        only = range->tid;
    }
    EACH (process, trace_processes(trace)) {
        if (are_several && process->id == worker->process)
            return process->pid;
    }
    return only;
}

string_list nvtx_open_ranges(struct trace *trace, const struct call *call, int64_t time)
{
    const struct thread *thread = trace_thread(trace, call->thread);
    int64_t caller = runs_backward_passes(thread) ? find_caller(trace, thread, time) : 0;
    string_list names = {0};
    EACH (range, &ranges_of(trace)->list) {
        if (is_open(range, call->process, time) &&
            (!range->tid || range->tid == thread->tid || range->tid == caller))
            PUSH(&names, range->name);
    }
    return names;
}
