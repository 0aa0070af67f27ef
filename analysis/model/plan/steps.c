// Which call comes next, on which thread, and whether it goes to the driver or the runtime.
#include <cuda.h>
#include <fnmatch.h>

#include "analysis/model/blockers.h"
#include "analysis/model/collectives.h"
#include "analysis/model/failures.h"
#include "analysis/model/plan/private.h"
#include "analysis/model/slice.h"
#include "base/numbers.h"

struct plan *plan_begin(struct trace *trace, struct plan_options options)
{
    struct plan *plan = allocate(sizeof *plan);
    *plan = (struct plan){
        .trace = trace,
        .options = options,
        .next_payload = trace_next_payload(trace, 0),
        .awaited = trace_awaited(trace),
        .has_nccl_kernels = trace_has_kernel(trace, NCCL_KERNELS),
        .sliced = options.selection || trace_number(trace, "reduced from") ||
                  trace_cut(trace, options.process),
        .cut = trace_cut(trace, options.process),
        .own_memory = options.selection ? memory_of_calls(trace, options.selection) : NULL,
    };
    plan->memory = options.selection ? plan->own_memory : memory_of(trace, options.process);
    if (!options.selection && !options.read)
        plan->cursor = trace_select(trace, (struct call_filter){.process = options.process});
    return plan;
}

static void free_thread(void *value)
{
    struct planned_thread *thread = value;
    free(thread->contexts.items);
    free(thread->captures.items);
    free(thread);
}

void plan_end(struct plan *plan)
{
    if (plan->cursor)
        cursor_close(plan->cursor);
    ranges_clear(&plan->placed, NULL);
    map_free(&plan->placements, free);
    map_free(&plan->threads, free_thread);
    map_free(&plan->mappings, NULL);
    map_free(&plan->awaited, NULL);
    map_free(&plan->marked, NULL);
    pages_free(&plan->pages);
    memory_free(plan->own_memory);
    cJSON_Delete(plan->step.copy);
    void *lists[] = {plan->queue.items,         plan->contexts.items,     plan->later.items,
                     plan->step.payloads.items, plan->step.actions.items, plan->step.twins.items,
                     plan->step.options.items};
    for (size_t i = 0; i < LENGTH(lists); i++)
        free(lists[i]);
    free(plan);
}

void plan_stop(struct plan *plan)
{
    plan->stopped = true;
    plan->queue.count = 0;
}

const struct memory *plan_memory(const struct plan *plan)
{
    return plan->memory;
}

static struct planned_thread *thread_of(struct plan *plan, int64_t id)
{
    if (plan->thread && plan->thread->id == id)
        return plan->thread;
    struct planned_thread *thread = map_get_pointer(&plan->threads, id);
    if (!thread) {
        thread = allocate(sizeof *thread);
        thread->id = id;
        map_set_pointer(&plan->threads, id, thread);
    }
    return thread;
}

static bool read_call(struct plan *plan, struct call *call)
{
    const struct plan_options *options = &plan->options;
    if (!options->selection)
        return options->read ? options->read(options->source, call)
                             : cursor_next(plan->cursor, call);
    while (plan->selected < options->selection->count) {
        if (trace_call(plan->trace, options->selection->items[plan->selected++], call))
            return true;
    }
    return false;
}

static bool is_outermost(const struct plan *plan, const struct call *call)
{
    return !call->parent || !plan_selects(plan, call->parent);
}

static bool is_wanted(struct plan *plan, const struct call *call)
{
    if (!call->returned)
        return false;
    if (is_outermost(plan, call))
        return !plan->options.until || call->id <= plan->options.until;
    // A driver call that is nested in another is made again by that one.
    const struct planned_thread *thread = thread_of(plan, call->thread);
    return call->parent == thread->outer.id && thread->outer.api->domain == DOMAIN_RUNTIME &&
           !thread->skips_nested && call->api->domain == DOMAIN_DRIVER;
}

static void find_next(struct plan *plan)
{
    int64_t until = plan->options.until;
    int64_t last = until ? (int64_t)larger(until, plan->last_nested) : INT64_MAX;
    while (!plan->stopped && !plan->has_next) {
        plan->stopped = !read_call(plan, &plan->next) || plan->next.id > last;
        plan->has_next = !plan->stopped && is_wanted(plan, &plan->next);
    }
    if (!plan->stopped && plan->next.thread < 1)
        die(STATUS_BAD_INPUT, "%s is damaged: a call has no thread", trace_path(plan->trace));
}

// The lists keep their room, so that a loop of calls allocates nothing.
static struct step *begin_step(struct plan *plan, struct planned_thread *thread)
{
    struct step *step = &plan->step;
    plan->thread = thread;
    plan->first_thread = plan->first_thread ? plan->first_thread : thread->id;
    cJSON_Delete(step->copy);
    step->copy = NULL;
    step->thread = thread->id;
    step->now += step->call.id != 0;
    step->call.id = step->replaced.id = 0;
    step->begins = step->ends_thread = step->issued = step->edited = false;
    step->payloads.count = step->actions.count = 0;
    step->node.number = 0;
    step->node.call = 0;
    trace_trim(plan->trace);
    return step;
}

static void take_payloads(struct plan *plan, struct step *step, bool in_order)
{
    int64_t id = step_recorded_call(step)->id;
    if (in_order && (!plan->next_payload || id < plan->next_payload))
        return;
    if (in_order)
        plan->next_payload = trace_next_payload(plan->trace, id);
    free(step->payloads.items);
    step->payloads = trace_payloads(plan->trace, id);
}

static const cJSON *arguments_of(const struct plan *plan, const struct call *call)
{
    const cJSON *edited = edits_find(plan->options.edits, call->id);
    return edited ? edited : trace_arguments(plan->trace, call);
}

// Such a call did nothing, and would do something with a driver that is still running.
static bool came_during_shutdown(const struct call *call)
{
    return call->code == CUDA_ERROR_DEINITIALIZED;
}

// Returns whether it has anything to upload.
static bool prepare_collective(struct plan *plan, struct step *step)
{
    struct collective collective;
    if (!collective_of(plan->trace, &step->call, &collective))
        die(STATUS_BAD_INPUT, "%s is damaged: it lacks the collective of call %" PRId64,
            trace_path(plan->trace), step->call.id);
    const char *obstacle = collective_obstacle(plan->trace, &collective);
    if (obstacle)
        ADD_ACTION(&step->actions, ACTION_REFUSE, .reason = obstacle);
    return !obstacle && collective_has_delivery(plan->trace, &collective);
}

static void prepare_call(struct plan *plan, struct step *step, bool in_order)
{
    const struct api *api = step->call.api;
    if (came_during_shutdown(&step->call) ||
        (api->flags & API_COLLECTIVE && !prepare_collective(plan, step)))
        return;
    if (api->class == CLASS_UNSUPPORTED && !step->call.code)
        ADD_ACTION(&step->actions, ACTION_REFUSE, .reason = api->reason);
    if (plan->has_nccl_kernels && (api->kind == KIND_LAUNCH || api->kind == KIND_NODE) &&
        !step->call.code &&
        fnmatch(NCCL_KERNELS, trace_kernel_name(plan->trace, step->call.kernel), 0) == 0)
        ADD_ACTION(&step->actions, ACTION_REFUSE, .reason = NCCL_KERNEL_REASON);
    bool rejected = api->domain == DOMAIN_DRIVER && step->call.code && step->outer.code &&
                    !failure_is_expected(&step->call);
    // NCCL may be the first to meet a fault, and such a call is replayed as a wait.
    bool meets_fault = api->flags & API_OF_NCCL && api_result_is_sticky(step->call.code);
    if ((api->class == CLASS_UNSUPPORTED || api->class == CLASS_INERT) &&
        !(rejected && api->invoke) && !meets_fault)
        return;
    step->issued = true;
    step->arguments = arguments_of(plan, &step->call);
    step->edited = edits_find(plan->options.edits, step->call.id) != NULL;
    absent_devices_leave_out(plan, step);
    if (!step->issued)
        return;
    step->replaced_arguments = step->replaced.id ? arguments_of(plan, &step->replaced) : NULL;
    take_payloads(plan, step, in_order);
    host_memory_await(plan, step);
    placement_reserve(plan, step);
}

static bool goes_through_runtime(struct plan *plan, const struct call *call,
                                 const struct call *previous)
{
    if (came_during_shutdown(call) ||
        (call->api->flags & API_OF_NCCL && !api_result_is_sticky(call->code)))
        return false;
    if (edits_find(plan->options.edits, call->id))
        return true;
    // For <<<>>> the runtime loads the kernel before the launch is entered, and passes a failure
    // on.
    bool passes_on = call->api->kind == KIND_LAUNCH && previous->code &&
                     previous->api->domain == DOMAIN_DRIVER &&
                     (previous->api->kind == KIND_LOAD || previous->api->flags & API_OWNED);
    return call->code && !passes_on && failure_origin(plan->trace, call).id == call->id;
}

// The runtime's set-up is replayed as it was, as later calls rely on it.
static void queue_runtime_call(struct plan *plan, const struct call *outer)
{
    call_list nested = trace_nested(plan->trace, outer);
    plan->replaced.id = 0;
    PUSH(&plan->queue, *outer);
    for (size_t i = nested.count; i-- > 0;) {
        const struct call *inner = &nested.items[i];
        if (!call_is_set_up(outer, inner))
            plan->replaced = plan->replaced.id ? plan->replaced : *inner;
        else if (plan_selects(plan, inner->id) && !inner->code)
            PUSH(&plan->queue, *inner);
    }
    free(nested.items);
}

static void begin_outermost(struct plan *plan, struct step *step)
{
    const struct call *call = &step->call;
    struct planned_thread *thread = plan->thread;
    bool runtime = call->api->domain == DOMAIN_RUNTIME;
    thread->skips_nested = runtime && goes_through_runtime(plan, call, &thread->outer);
    thread->outer = *call;
    plan->last_nested = (int64_t)larger(plan->last_nested, call->id + call->span);
    step->begins = true;
    if (thread->skips_nested)
        queue_runtime_call(plan, call);
    else if (runtime && call->api->kind == KIND_LAUNCH && !call->span && !call->code)
        ADD_ACTION(&step->actions, ACTION_REFUSE,
                   .reason = "the runtime launched it by a private path");
}

static struct step *step_of_next(struct plan *plan)
{
    struct step *step = begin_step(plan, thread_of(plan, plan->next.thread));
    step->call = plan->next;
    step->now = step->call.id;
    plan->has_next = false;
    host_memory_prepare(plan, step);
    if (is_outermost(plan, &step->call))
        begin_outermost(plan, step);
    step->outer = plan->thread->outer;
    if (step->call.api->domain == DOMAIN_DRIVER)
        prepare_call(plan, step, true);
    contexts_enter(plan, step);
    return step;
}

static struct step *step_of_queued(struct plan *plan)
{
    struct step *step = begin_step(plan, plan->thread);
    step->call = plan->queue.items[--plan->queue.count];
    step->now = step->call.id;
    if (!plan->queue.count)
        step->replaced = plan->replaced;
    prepare_call(plan, step, false);
    contexts_enter(plan, step);
    return step;
}

// A thread's end would end its captures, which other threads may still use.
static bool thread_is_over(struct plan *plan)
{
    const struct planned_thread *thread = plan->thread;
    return thread && thread->id != plan->next.thread && thread->id != plan->first_thread &&
           !thread->captures.count &&
           trace_thread(plan->trace, thread->id)->last_call <= plan->next.id;
}

static struct step *end_thread(struct plan *plan)
{
    struct step *step = begin_step(plan, plan->thread);
    step->ends_thread = true;
    map_remove(&plan->threads, step->thread);
    free_thread(plan->thread);
    plan->thread = NULL;
    return step;
}

// An open capture would make the final wait fail.
static struct step *closing_step(struct plan *plan)
{
    if (plan->closed || !plan->first_thread)
        return NULL;
    struct map_entry entry;
    for (size_t position = 0; map_next(&plan->threads, &position, &entry);) {
        struct planned_thread *thread = (struct planned_thread *)entry.value;
        if (thread->captures.count) {
            contexts_end_captures(plan, begin_step(plan, thread));
            return &plan->step;
        }
    }
    plan->closed = true;
    struct step *step =
        begin_step(plan, plan->thread ? plan->thread : thread_of(plan, plan->first_thread));
    contexts_add_wait(plan, &step->actions);
    return step;
}

static struct step *restoring_step(struct plan *plan)
{
    struct step *step =
        begin_step(plan, plan->thread ? plan->thread : thread_of(plan, plan->next.thread));
    step->now = plan->cut->before;
    step->call.code = step->outer.code = 0;
    snapshot_restore(plan, step, plan->cut);
    plan->cut = NULL;
    return step;
}

struct step *plan_next(struct plan *plan)
{
    if (plan->queue.count)
        return step_of_queued(plan);
    find_next(plan);
    if (plan->stopped)
        return closing_step(plan);
    if (plan->cut && plan->next.id >= plan->cut->before)
        return restoring_step(plan);
    return thread_is_over(plan) ? end_thread(plan) : step_of_next(plan);
}
