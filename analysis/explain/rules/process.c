// What other processes have to do with a call: forks, and handles that they exported.
#include <string.h>

#include "analysis/explain/inquiry.h"

bool explain_fork(struct inquiry *inquiry)
{
    uint64_t parent;
    if (!trace_fact(inquiry->trace, inquiry->outer.call.id, FACT_FORKED_FROM, &parent))
        return false;
    conclude(inquiry, "forked-after-init",
             "This process comes from a fork of one that had already started CUDA, and such a "
             "child cannot use it.");
    EACH (process, trace_processes(inquiry->trace)) {
        struct call first;
        if ((uint64_t)process->pid == parent &&
            trace_find(inquiry->trace, (struct call_filter){.process = process->id}, &first))
            relate(inquiry, first.id, "CUDA started");
    }
    inquiry->diagnosis->beyond_replay = "a replay does not fork";
    return advise(inquiry, "start the child with exec (in Python, with the spawn method), or fork "
                           "before the first CUDA call");
}

static bool find_export(struct trace *trace, const char *handle, struct call *export)
{
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.names = "cuIpcGet*", .backward = true});
    bool found = false;
    while (!found && cursor_next(cursor, export))
        found = !export->code &&
                strcmp(value_text_at(trace_arguments(trace, export), "pHandle"), handle) == 0;
    cursor_close(cursor);
    return found;
}

static bool find_release(struct inquiry *inquiry, const struct call *export, struct call *release)
{
    struct object memory;
    uint64_t address = value_number_at(trace_arguments(inquiry->trace, export), "dptr");
    return memory_at(inquiry->trace, export, address, &memory) &&
           trace_call(inquiry->trace, memory.destroyed, release) &&
           release->start < inquiry->outer.call.start;
}

bool explain_process(struct inquiry *inquiry)
{
    const char *handle = value_text_at(inquiry->inner.arguments, "handle");
    struct call export;
    struct call release;
    if (!inner_is(inquiry, "*IpcOpen*") || !find_export(inquiry->trace, handle, &export))
        return false;
    relate(inquiry, export.id, "exported");
    if (export.process == inquiry->outer.call.process) {
        conclude(inquiry, "ipc-own-handle",
                 "This process made the handle itself, and only another one can open it.");
        return advise(inquiry, "use the original pointer or event within one process");
    }
    if (!find_release(inquiry, &export, &release))
        return false;
    conclude(inquiry, "ipc-memory-freed",
             "Process %" PRId64 " made the handle, and had freed its memory by then.",
             export.process);
    relate(inquiry, release.id, "freed");
    return advise(inquiry, "keep the memory until every importer has closed it");
}
