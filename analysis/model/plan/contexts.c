// Which context is current on each thread, and which streams are being captured.
#include <cuda.h>

#include "analysis/model/plan/private.h"

uint64_t contexts_current(const struct plan *plan)
{
    const struct planned_thread *thread = plan->thread;
    return thread->contexts.count ? thread->contexts.items[thread->contexts.count - 1] : 0;
}

static void pop(struct planned_thread *thread)
{
    thread->contexts.count -= thread->contexts.count > 0;
}

static void set(struct planned_thread *thread, uint64_t handle)
{
    pop(thread);
    if (handle)
        PUSH(&thread->contexts, handle);
}

const struct used_context *contexts_find(const struct plan *plan, int64_t id)
{
    EACH (context, &plan->contexts) {
        if (context->id == id)
            return context;
    }
    return NULL;
}

uint64_t contexts_use(struct plan *plan, int64_t id, int64_t call)
{
    const struct used_context *known = contexts_find(plan, id);
    struct object context;
    if (known)
        return known->handle;
    if (id <= 0 || !trace_object(plan->trace, id, &context) || context.created >= call ||
        !plan_selects(plan, context.created))
        return 0;
    PUSH(&plan->contexts, (struct used_context){.id = context.id,
                                                .destroyed = context.destroyed,
                                                .handle = context.value,
                                                .device = object_device(plan->trace, &context)});
    return context.value;
}

// The runtime makes a primary context current before it retains it.
static bool sets_unmade_context(struct plan *plan, const struct step *step)
{
    if (!step->issued || step->call.api->effect != EFFECT_SET_CONTEXT || step->call.code ||
        step->edited)
        return false;
    uint64_t handle = trace_role(plan->trace, &step->call, ROLE_CONTEXT);
    struct object context;
    return handle && !(trace_handle(plan->trace, &step->call, OBJECT_CONTEXT, handle, &context) &&
                       plan_selects(plan, context.created));
}

void contexts_enter(struct plan *plan, struct step *step)
{
    const struct call *call = &step->call;
    uint64_t current = contexts_current(plan);
    if (sets_unmade_context(plan, step)) {
        step->issued = false;
        if (current)
            plan->thread->contexts.items[plan->thread->contexts.count - 1] = 0;
        return;
    }
    uint64_t wanted = contexts_use(plan, call->context, call->id);
    bool lacked_one = !call->context && call->code == CUDA_ERROR_INVALID_CONTEXT;
    if ((wanted || lacked_one) && wanted != current && (!current || plan->sliced)) {
        ADD_ACTION(&step->actions, ACTION_SET_CONTEXT, .handle = wanted);
        set(plan->thread, wanted);
    }
}

static void end_capture(struct plan *plan, uint64_t stream)
{
    struct map_entry entry;
    for (size_t position = 0; map_next(&plan->threads, &position, &entry);) {
        struct planned_thread *thread = (struct planned_thread *)entry.value;
        if (stream == (uintptr_t)CU_STREAM_PER_THREAD && thread != plan->thread)
            continue;
        for (size_t i = thread->captures.count; i-- > 0;) {
            if (thread->captures.items[i] == stream) {
                thread->captures.items[i] = thread->captures.items[--thread->captures.count];
                plan->captures--;
            }
        }
    }
}

static void forget_ended(struct plan *plan, const struct call *call)
{
    size_t kept = 0;
    EACH (context, &plan->contexts) {
        if (!call_spans(call, context->destroyed))
            plan->contexts.items[kept++] = *context;
    }
    plan->contexts.count = kept;
}

void contexts_follow(struct plan *plan, const struct step *step, int result)
{
    struct planned_thread *thread = plan->thread;
    enum api_effect effect = step->call.api->effect;
    uint64_t context = step->roles.value[ROLE_CONTEXT];
    // Even an end that fails leaves no capture to end.
    if (effect == EFFECT_END_CAPTURE)
        end_capture(plan, step_stream(step));
    if (result)
        return;
    if (step->call.api->kind == KIND_TEARDOWN)
        forget_ended(plan, &step->call);
    if (effect == EFFECT_BEGIN_CAPTURE) {
        PUSH(&thread->captures, step_stream(step));
        plan->captures++;
    } else if (effect == EFFECT_SET_CONTEXT) {
        set(thread, context);
    } else if (effect == EFFECT_CREATE_CONTEXT || effect == EFFECT_PUSH_CONTEXT) {
        PUSH(&thread->contexts, context);
    } else if (effect == EFFECT_POP_CONTEXT ||
               (effect == EFFECT_DESTROY_CONTEXT && context == contexts_current(plan))) {
        pop(thread);
    }
}

void contexts_add_wait(const struct plan *plan, action_list *actions)
{
    uint64_t own = contexts_current(plan);
    uint64_t current = own;
    EACH (context, &plan->contexts) {
        if (context->handle != current)
            ADD_ACTION(actions, ACTION_SET_CONTEXT, .handle = context->handle);
        current = context->handle;
        ADD_ACTION(actions, ACTION_SYNCHRONIZE);
    }
    if (current != own)
        ADD_ACTION(actions, ACTION_SET_CONTEXT, .handle = own);
}

void contexts_end_captures(struct plan *plan, struct step *step)
{
    EACH (stream, &plan->thread->captures)
        ADD_ACTION(&step->actions, ACTION_END_CAPTURE, .handle = *stream);
    plan->captures -= (int)plan->thread->captures.count;
    plan->thread->captures.count = 0;
}

action_list plan_wait_for_gpu(struct plan *plan)
{
    action_list actions = {0};
    contexts_add_wait(plan, &actions);
    return actions;
}

bool plan_is_capturing(const struct plan *plan)
{
    return plan->captures > 0;
}
