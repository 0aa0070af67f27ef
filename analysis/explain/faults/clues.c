#include "analysis/explain/faults/clues.h"

#include <string.h>

#include "analysis/explain/evidence.h"
#include "analysis/explain/faults/reach.h"
#include "analysis/model/kernels.h"
#include "analysis/model/order.h"

enum { CALLS_PER_POINTER = 4 }; // that a walk through the order of work passes in the same time

// A word inside a struct may be padding, which holds whatever lay on the stack.
static bool is_whole_parameter(struct reach *reach, const struct pointer *pointer)
{
    struct subject kernel = subject_of(reach->inquiry.trace, &reach->kernel);
    return value_byte_count(launch_parameter(kernel.arguments, &kernel.roles,
                                             pointer->parameter)) == sizeof pointer->value;
}

// The alignment that the kernel declares for a parameter's target, such as 16 for a float4, or 0.
static uint64_t declared_alignment(const struct reach *reach, const struct pointer *pointer)
{
    const char *signature = trace_kernel_name(reach->inquiry.trace, reach->kernel.kernel);
    if (!pointer->certain)
        return 0;
    const struct element_type *type = kernel_target_type(signature, pointer->parameter);
    if (type)
        return type->size;
    char *name = kernel_parameter_type(signature, pointer->parameter);
    size_t end = strcspn(name, " *");
    uint64_t width = end && strchr("24", name[end - 1]) ? name[end - 1] - '0' : 0;
    name[end - (width != 0)] = '\0';
    type = element_type_find(name);
    free(name);
    return type ? width * type->size : 0;
}

static struct clue weigh_pointer(struct reach *reach, const struct pointer *pointer)
{
    struct trace *trace = reach->inquiry.trace;
    bool is_pointer = pointer->holder >= 0 || pointer->certain ||
                      (pointer->value && is_whole_parameter(reach, pointer));
    // Kernels are often passed a null that they do not use, and structs hold host pointers.
    if (!is_pointer && pointer->state >= POINTER_NULL)
        return (struct clue){0};
    struct clue clue = {.weight = is_pointer ? CLUE_BAD_POINTER : CLUE_HINT};
    struct text text = {0};
    struct subject failed;
    reach_describe_place(&text, &reach->pointers, pointer);
    if (pointer->state == POINTER_LIVE) {
        if (alignment_of(pointer->value) >= declared_alignment(reach, pointer))
            clue.weight = CLUE_HINT;
        text_add(&text, " is aligned to %" PRIu64 " byte%s only", alignment_of(pointer->value),
                 plural(alignment_of(pointer->value)));
    } else if (pointer->state == POINTER_FREED) {
        clue = (struct clue){.weight = is_pointer ? CLUE_FREED_POINTER : CLUE_HINT,
                             .call = pointer->object.destroyed,
                             .role = "freed"};
        text_add(&text, " points into %" PRIu64 " bytes that call %" PRId64 " had freed",
                 pointer->object.size, trace_outermost_id(trace, clue.call));
    } else if (find_failed_allocation(trace, &reach->at, pointer->value, &failed) &&
               failure_judge(trace, &failed.call) == VERDICT_UNHANDLED) {
        clue.call = failed.call.id;
        clue.role = "left null";
        text_add(&text, " is null, after call %" PRId64 " failed to allocate", clue.call);
    } else if (pointer->state == POINTER_NULL) {
        clue.weight = CLUE_HINT;
        text_add(&text, " is null");
    } else {
        clue.weight = pointer->certain ? CLUE_BAD_POINTER : CLUE_HINT;
        text_add(&text, " lies in no CUDA allocation");
    }
    clue.text = text.data;
    clue.buffer = pointer->object.id;
    clue.address = pointer->value;
    return clue;
}

// Whether a call freed memory with nothing to keep that behind a pending launch.
static bool is_freed_under(struct trace *trace, const struct call *launch, int64_t id)
{
    struct call release;
    if (!trace_call(trace, id, &release) || release.api->kind != KIND_FREE)
        return false;
    // Had this free waited, the launch would be no suspect.
    if (!api_role(release.api, ROLE_STREAM))
        return true;
    struct order *order = order_at_work(trace, &release);
    order_stop_at(order, launch->id);
    bool is_pending = false;
    for (struct call call; !is_pending && order_next_pending(order, &call);)
        is_pending = call.id == launch->id;
    order_end(order);
    return is_pending;
}

// What happened to good memory while the launch, or the upload that it reads, was pending.
static struct clue weigh_timing(struct reach *reach, const struct call *report, size_t *spent)
{
    struct trace *trace = reach->inquiry.trace;
    EACH (pointer, &reach->pointers) {
        int64_t release = pointer->object.destroyed;
        bool is_freed = pointer->state == POINTER_LIVE && release && release < report->id;
        *spent += is_freed ? (release - reach->at.id) / CALLS_PER_POINTER : 0;
        is_freed = is_freed && is_freed_under(trace, &reach->at, release);
        if (!is_freed && !(pointer->upload && trace_payload(trace, pointer->upload, PAYLOAD_AT_CALL,
                                                            &(struct payload){0})))
            continue;
        struct clue clue = {.weight = CLUE_UNORDERED,
                            .call = is_freed ? release : pointer->upload,
                            .role = is_freed ? "freed" : "uploaded",
                            .buffer = pointer->object.id,
                            .address = pointer->value};
        struct text text = {0};
        reach_describe_place(&text, &reach->pointers, pointer);
        text_add(&text, " points into memory that call %" PRId64 " %s",
                 trace_outermost_id(trace, clue.call),
                 is_freed ? "freed with no wait for the launch"
                          : "filled from a pinned source, which changed before the copy ran");
        clue.text = text.data;
        return clue;
    }
    return (struct clue){0};
}

struct clue clue_against(struct trace *trace, const struct call *launch, const struct call *report,
                         size_t *spent)
{
    bool is_illegal = is_illegal_address(report->code);
    if (!is_illegal && report->code != CUDA_ERROR_MISALIGNED_ADDRESS)
        return (struct clue){0};
    struct reach reach = {.inquiry = {.trace = trace},
                          .fault = &(struct fault){.code = report->code},
                          .at = *launch,
                          .kernel = *launch};
    if (launch->api->kind == KIND_GRAPH_LAUNCH)
        reach_guess_graph_kernel(&reach);
    reach_gather(&reach, spent && is_illegal);
    const struct pointer *suspect = reach_prime_suspect(&reach);
    struct clue clue = suspect ? weigh_pointer(&reach, suspect) : (struct clue){0};
    struct clue timing = spent && is_illegal && clue.weight < CLUE_UNORDERED
                             ? weigh_timing(&reach, report, spent)
                             : (struct clue){0};
    if (timing.weight) {
        free(clue.text);
        clue = timing;
    }
    if (clue.weight && reach.kernel.id != launch->id) {
        struct text text = {0};
        text_add(&text, "in its kernel ");
        work_add_name(&text, trace, &reach.kernel);
        text_add(&text, ", %s", clue.text);
        free(clue.text);
        clue.text = text.data;
        clue.node = reach.kernel.id;
    }
    if (spent)
        *spent += reach.pointers.count + reach.nodes;
    free(reach.pointers.items);
    return clue;
}
