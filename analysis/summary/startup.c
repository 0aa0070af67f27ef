#include "analysis/summary/startup.h"

#include <string.h>

#include "base/numbers.h"

enum { NEAR_BYTES = 1024 }; // of code, between two calls that one function makes in a row

struct initialisation {
    struct call init; // the process's first call
    enum { AFTER_INIT, AMONG_QUERIES, OVER } stage;
    bool is_timed;
};

// The frame that called into the driver, or NULL.
static const struct frame *find_caller(struct trace *trace, const struct call *call)
{
    frame_list frames = trace_stack(trace, call);
    const struct frame *caller = NULL;
    EACH (frame, &frames) {
        if (!caller && strcmp((*frame)->module, frames.items[0]->module) != 0)
            caller = *frame;
    }
    free(frames.items);
    return caller;
}

// Whether one function of a library made both, with none of the program's code in between.
static bool follows_at_once(struct trace *trace, const struct call *init, const struct call *next)
{
    const struct frame *first = find_caller(trace, init);
    const struct frame *second = find_caller(trace, next);
    return first && second && strcmp(first->module, second->module) == 0 &&
           second->offset > first->offset && second->offset - first->offset < NEAR_BYTES;
}

static bool is_query_from_same_place(struct trace *trace, const struct call *init,
                                     const struct call *call)
{
    const struct frame *location = trace_location(trace, init);
    return call->api->domain == DOMAIN_DRIVER &&
           (call->api->class == CLASS_QUERY || call->api->class == CLASS_INERT) && location &&
           location == trace_location(trace, call);
}

static void add_time(struct startup *startup, enum startup_part part, int64_t time)
{
    startup->times[part] = sum(startup->times[part], time > 0 ? time : 0);
}

// Returns whether the call is a part of its process's initialisation.
static bool follow_init(struct startup *startup, struct trace *trace, const struct call *call)
{
    struct initialisation *state = map_get_pointer(&startup->processes, call->process);
    if (!state) {
        state = allocate(sizeof *state);
        map_set_pointer(&startup->processes, call->process, state);
        // A forked process starts without one.
        state->is_timed = call->api->effect != EFFECT_INIT;
        state->stage = state->is_timed ? OVER : AFTER_INIT;
        state->init = *call;
    }
    if (call->api->effect == EFFECT_INIT)
        return true;
    if (state->stage == OVER || call->thread != state->init.thread)
        return false;
    bool goes_on = is_query_from_same_place(trace, &state->init, call);
    if (goes_on && state->stage == AFTER_INIT) {
        goes_on = state->is_timed = follows_at_once(trace, &state->init, call);
        if (goes_on)
            add_time(startup, STARTUP_INIT, call->start - state->init.start - state->init.duration);
    }
    state->stage = goes_on ? AMONG_QUERIES : OVER;
    return goes_on;
}

// A kernel, a function or a variable, in a module or a library.
static bool looks_up_code(const struct api *api)
{
    for (uint32_t i = 0; api->flags & API_OWNED && api->parameters && i < api->parameters->count;
         i++) {
        enum object_kind kind = api->parameters->fields[i].type->handle;
        if (kind == OBJECT_MODULE || kind == OBJECT_FUNCTION)
            return true;
    }
    return false;
}

// Of a driver call, also if it is NCCL's own. STARTUP_PARTS for one that is no start-up.
static enum startup_part part_of(const struct call *call)
{
    const struct api *api = call->api->flags & API_OF_NCCL ? call->api->base : call->api;
    if (api->domain != DOMAIN_DRIVER || !call->returned)
        return STARTUP_PARTS;
    if (api->effect == EFFECT_RETAIN_CONTEXT || api->effect == EFFECT_CREATE_CONTEXT)
        return STARTUP_CONTEXT;
    bool loads_function = api->flags & API_SET_UP && api->flags & API_NAMES_FUNCTION;
    return api->kind == KIND_LOAD || looks_up_code(api) || loads_function ? STARTUP_MODULES
                                                                          : STARTUP_PARTS;
}

// The context is that of the driver's call, as the runtime's may have created it.
static bool is_first_launch(struct startup *startup, const struct call *call, int64_t context)
{
    if (!call->kernel || call->code || api_real_kind(call->api) != KIND_LAUNCH)
        return false;
    const int64_t parts[] = {call->process, context, call->kernel};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    bool is_first = !map_get(&startup->launched, key);
    map_set(&startup->launched, key, true);
    return is_first;
}

int64_t startup_add(struct startup *startup, struct trace *trace, const struct call *call,
                    const call_list *nested)
{
    enum startup_part part = follow_init(startup, trace, call) ? STARTUP_INIT : part_of(call);
    if (!call->returned)
        return 0;
    if (part != STARTUP_PARTS) {
        add_time(startup, part, call->duration);
        return call->duration;
    }
    int64_t rest = call->duration;
    int64_t context = call->context;
    EACH (inner, nested) {
        context = inner->context;
        part = inner->parent == call->id ? part_of(inner) : STARTUP_PARTS;
        if (part != STARTUP_PARTS && inner->duration <= rest) {
            add_time(startup, part, inner->duration);
            rest -= inner->duration;
        }
    }
    // Of a trace without its start, the first launch that is left is seldom the first.
    if (trace_cut(trace, call->process) || !is_first_launch(startup, call, context))
        return call->duration - rest;
    add_time(startup, STARTUP_FIRST_LAUNCH, rest);
    return call->duration;
}

void startup_finish(struct startup *startup)
{
    struct map_entry each;
    for (size_t position = 0; map_next(&startup->processes, &position, &each);)
        startup->lacks_init |= !((const struct initialisation *)each.value)->is_timed;
    map_free(&startup->processes, free);
    map_free(&startup->launched, NULL);
}

uint64_t startup_total(const struct startup *startup)
{
    uint64_t total = 0;
    for (enum startup_part part = 0; part < STARTUP_PARTS; part++)
        total = sum(total, startup->times[part]);
    return total;
}
