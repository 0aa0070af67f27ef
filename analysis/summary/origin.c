#include "analysis/summary/origin.h"

#include <string.h>

#include "analysis/model/memory.h"

struct job_rank origin_rank(struct trace *trace, int64_t process)
{
    struct job_rank found = {0};
    EACH (each, trace_processes(trace)) {
        if (process && each->id != process)
            continue;
        struct job_rank place = trace_rank(trace, each->id);
        if (place.size && found.size && (place.rank != found.rank || place.size != found.size))
            return (struct job_rank){0};
        found = place.size ? place : found;
    }
    return found;
}

static void add_once(string_list *list, const char *text)
{
    EACH (each, list) {
        if (strcmp(*each, text) == 0)
            return;
    }
    PUSH(list, text);
}

string_list origin_gpus(struct trace *trace, int64_t process)
{
    string_list uuids = {0};
    EACH (each, trace_processes(trace)) {
        const struct device *first = process_device(trace, each->id, 0);
        if ((process && each->id != process) || !first || !*first->uuid)
            continue;
        struct cursor *cursor = trace_select_kind(trace, each->id, OBJECT_CONTEXT);
        for (struct object context; cursor_next_object(cursor, &context);) {
            const struct device *device =
                process_device(trace, each->id, context_device(trace, context.id));
            if (device && *device->uuid)
                add_once(&uuids, device->uuid);
        }
        cursor_close(cursor);
    }
    return uuids;
}
