// Devices, contexts, and handles of every kind.
#include <string.h>

#include "analysis/explain/inquiry.h"

static bool check_device(struct inquiry *inquiry)
{
    const struct subject *subject = subject_with(inquiry, ROLE_DEVICE);
    int64_t count = 0;
    EACH (device, trace_devices(inquiry->trace))
        count += device->process == subject->call.process;
    int64_t ordinal = (int64_t)subject->roles.value[ROLE_DEVICE];
    if (!subject->roles.path[ROLE_DEVICE] || (ordinal >= 0 && ordinal < count))
        return false;
    conclude(inquiry, "no-such-device",
             "%s is %" PRId64 ", but the process sees %" PRId64 " device%s, numbered from 0.",
             subject->roles.path[ROLE_DEVICE], ordinal, count, plural(count));
    return advise(
        inquiry, "use a number below the device count; CUDA_VISIBLE_DEVICES renumbers the devices");
}

static bool find_earlier(struct inquiry *inquiry, struct call_filter filter, struct call *call)
{
    struct cursor *cursor = earlier_calls(inquiry, filter);
    bool found = false;
    while (!found && cursor_next(cursor, call))
        found = !call->code;
    cursor_close(cursor);
    return found;
}

static bool explain_no_context(struct inquiry *inquiry)
{
    struct call_filter switches = {.thread = inquiry->inner.call.thread,
                                   .effects = KIND_BIT(EFFECT_SET_CONTEXT) |
                                              KIND_BIT(EFFECT_POP_CONTEXT) |
                                              KIND_BIT(EFFECT_DESTROY_CONTEXT)};
    struct call call;
    if (find_earlier(inquiry, switches, &call)) {
        conclude(inquiry, "no-context", "This thread has no current context any more.");
        relate(inquiry, call.id, "context removed");
    } else {
        conclude(inquiry, "no-context",
                 "This thread never made a context current, and each thread has its own.");
        if (find_earlier(inquiry,
                         (struct call_filter){.effects = KIND_BIT(EFFECT_SET_CONTEXT) |
                                                         KIND_BIT(EFFECT_PUSH_CONTEXT) |
                                                         KIND_BIT(EFFECT_CREATE_CONTEXT)},
                         &call))
            relate(inquiry, call.id, "made current in another thread");
    }
    return advise(inquiry, "call cuCtxSetCurrent in this thread first");
}

bool explain_missing_context(struct inquiry *inquiry)
{
    int64_t context = inquiry->inner.call.context;
    if (inquiry->code == CUDA_ERROR_NO_DEVICE)
        return conclude(inquiry, "no-such-device", "The driver found no GPU.") &&
               advise(inquiry, "check nvidia-smi and CUDA_VISIBLE_DEVICES");
    if (inquiry->code == CUDA_ERROR_INVALID_DEVICE)
        return check_device(inquiry);
    if (inquiry->code != CUDA_ERROR_INVALID_CONTEXT &&
        inquiry->code != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return false;
    if (explain_handles(inquiry))
        return true;
    if (!context)
        return explain_no_context(inquiry);
    struct call ending;
    if (context != CONTEXT_UNKNOWN ||
        !find_earlier(inquiry,
                      (struct call_filter){.kinds = KIND_BIT(KIND_TEARDOWN), .driver = true},
                      &ending))
        return false;
    conclude(inquiry, "context-ended", "This thread's current context was destroyed.");
    relate(inquiry, ending.id, "destroyed");
    propose_without(inquiry, ending.id);
    return advise(inquiry, "finish with the context before it is released, reset or destroyed");
}

static bool creates(const struct api *api, enum object_kind kind)
{
    for (uint32_t i = 0; api->parameters && i < api->parameters->count; i++) {
        const struct api_field *field = &api->parameters->fields[i];
        if (field->flags == FIELD_OUT && field->type->element &&
            field->type->element->handle == kind)
            return true;
    }
    return false;
}

static void conclude_unmade(struct inquiry *inquiry, const struct reference *reference)
{
    const char *kind = object_kind_name(reference->handle);
    conclude(inquiry, "unknown-handle", "%s is 0x%" PRIx64 ", which no call returned as its %s%s.",
             reference->name, reference->value, kind,
             trace_cut(inquiry->trace, inquiry->inner.call.process)
                 ? ", unless that was destroyed in the part of the run that was dropped"
                 : "");
    struct cursor *cursor =
        earlier_calls(inquiry, (struct call_filter){.outermost = true, .failed = true});
    for (struct call call; !inquiry->diagnosis->caused_by && cursor_next(cursor, &call);) {
        if (call.id == inquiry->outer.call.id || !creates(call.api, reference->handle))
            continue;
        text_add(&inquiry->diagnosis->message,
                 " An earlier %s, which was to return one, failed with %s.", call.api->name,
                 api_result_name(call.api->domain, call.code));
        relate(inquiry, call.id, "left unset");
        inquiry->diagnosis->caused_by = call.id;
    }
    cursor_close(cursor);
    advise(inquiry, "create the %s first, and check that this succeeds", kind);
}

static bool is_required(const struct reference *reference)
{
    return reference->handle == OBJECT_EVENT || reference->handle == OBJECT_MODULE ||
           reference->handle == OBJECT_GRAPH || reference->handle == OBJECT_EXECUTABLE ||
           strcmp(reference->name, "f") == 0 || strcmp(reference->name, "hfunc") == 0;
}

static void check_handle(const struct reference *reference, void *context)
{
    struct inquiry *inquiry = context;
    const struct call *call = &inquiry->inner.call;
    bool special = api_is_default_stream(reference->handle, reference->value);
    if (inquiry->diagnosis->kind || !reference->handle || reference->direction != FIELD_IN ||
        special || (!reference->value && !is_required(reference)))
        return;
    struct object object;
    const char *kind = object_kind_name(reference->handle);
    if (!trace_handle(inquiry->trace, call, reference->handle, reference->value, &object)) {
        // The runtime gets primary contexts by a private path.
        if (reference->handle != OBJECT_CONTEXT)
            conclude_unmade(inquiry, reference);
    } else if (!object_is_live(&object, call->id)) {
        conclude(inquiry, "handle-destroyed", "The %s in %s was already destroyed.", kind,
                 reference->name);
        relate(inquiry, object.destroyed, "destroyed");
        relate(inquiry, object.created, "created");
        propose_without(inquiry, object.destroyed);
        advise(inquiry, "keep the %s, and what it belongs to, until its last use", kind);
    } else if (inquiry->code == CUDA_ERROR_INVALID_HANDLE && object.context && call->context > 0 &&
               object.context != call->context) {
        conclude(inquiry, "handle-of-other-context",
                 "The %s in %s belongs to another context or device than the current one.", kind,
                 reference->name);
        relate(inquiry, object.created, "created");
        advise(inquiry, "use the %s under the context or device that it was created on", kind);
    }
}

bool explain_handles(struct inquiry *inquiry)
{
    // For a func that is no kernel, the runtime passes on a null handle.
    if (inquiry->outer.roles.path[ROLE_HOST_FUNCTION] && !inquiry->outer.call.kernel)
        return false;
    value_each_reference(inquiry->inner.call.api, inquiry->inner.arguments, check_handle, inquiry);
    return inquiry->diagnosis->kind != NULL;
}
