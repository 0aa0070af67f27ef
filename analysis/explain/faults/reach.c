#include "analysis/explain/faults/reach.h"

#include <string.h>

#include "analysis/model/graphs.h"

void reach_describe_place(struct text *text, const pointer_list *pointers,
                          const struct pointer *pointer)
{
    if (pointer->holder >= 0) {
        text_add(text, "the pointer stored at offset %" PRIu64 " behind ", pointer->offset);
        reach_describe_place(text, pointers, &pointers->items[pointer->holder]);
    } else if (pointer->parameter < 0) {
        text_add(text, "the symbol %s", pointer->object.name);
    } else if (pointer->offset) {
        text_add(text, "offset %" PRIu64 " of parameter %d", pointer->offset, pointer->parameter);
    } else {
        text_add(text, "parameter %d", pointer->parameter);
    }
}

// Triton adds up to two pointers to scratch memory after a kernel's own parameters, mostly null.
static bool is_tritons_scratch(const struct reach *reach, const struct pointer *pointer)
{
    struct trace *trace = reach->inquiry.trace;
    if (pointer->value || pointer->certain || pointer->holder >= 0)
        return false;
    struct subject kernel = subject_of(trace, &reach->kernel);
    if (launch_parameter(kernel.arguments, &kernel.roles, pointer->parameter + 2))
        return false;
    frame_list frames = trace_stack(trace, &reach->kernel);
    bool found = false;
    EACH (frame, &frames)
        found |= strstr((*frame)->path, "/triton/") || strstr((*frame)->path, "/triton_heuristics");
    free(frames.items);
    return found;
}

// How well a pointer would explain the fault. 0 means not at all.
static int suspicion(const struct reach *reach, const struct pointer *pointer)
{
    if (reach->fault->code == CUDA_ERROR_MISALIGNED_ADDRESS)
        return pointer->state == POINTER_LIVE && pointer->parameter >= 0 &&
                       alignment_of(pointer->value) < 16
                   ? 16 - (int)alignment_of(pointer->value)
                   : 0;
    struct trace *trace = reach->inquiry.trace;
    if (!is_illegal_address(reach->fault->code) || pointer->state == POINTER_LIVE ||
        memory_ends_at(trace, &reach->at, pointer->value) ||
        imports_may_hold(trace, &reach->at, pointer->value) || is_tritons_scratch(reach, pointer))
        return 0;
    // The padding in a struct holds stale pointers, and null often marks an unused parameter.
    if (pointer->state == POINTER_FREED)
        return pointer->certain ? 6 : 5;
    if (pointer->certain)
        return pointer->state == POINTER_STRAY ? 4 : 3;
    return pointer->holder >= 0 ? 2 : reach->pointers.count <= 8;
}

const struct pointer *reach_prime_suspect(const struct reach *reach)
{
    const struct pointer *best = NULL;
    EACH (pointer, &reach->pointers) {
        if (suspicion(reach, pointer) > (best ? suspicion(reach, best) : 0))
            best = pointer;
    }
    return best;
}

void reach_gather(struct reach *reach, bool for_a_guess)
{
    struct trace *trace = reach->inquiry.trace;
    size_t mark = limits_mark(trace);
    reach->pointers = accesses_of_parameters(trace, &reach->kernel, &reach->at);
    if (!for_a_guess)
        return;
    accesses_follow(trace, &reach->kernel, &reach->at, &reach->pointers);
    EACH (word, &reach->fault->stored)
        accesses_add_stored(trace, &reach->at, *word, &reach->pointers);
    if (reach->fault->stored_in_part)
        limit_reached(
            trace,
            "only the first %d bytes behind each parameter were searched for stored pointers",
            TABLE_HEAD);
    // Only the claim that all pointers are valid rests on having seen them all.
    if (!is_illegal_address(reach->fault->code) || reach_prime_suspect(reach))
        limits_forget(trace, mark);
}

void reach_guess_graph_kernel(struct reach *reach)
{
    struct trace *trace = reach->inquiry.trace;
    call_list contents = graph_contents(trace, &reach->at);
    struct call only = reach->at;
    size_t kernels = 0;
    bool found = false;
    for (size_t i = contents.count; i-- > 0 && !found;) {
        if (!contents.items[i].kernel)
            continue;
        only = contents.items[i];
        kernels++;
        pointer_list pointers = accesses_of_parameters(trace, &only, &reach->at);
        EACH (pointer, &pointers)
            found |= pointer->state == POINTER_FREED && is_illegal_address(reach->fault->code);
        free(pointers.items);
    }
    reach->kernel = found || kernels == 1 ? only : reach->at;
    reach->nodes = kernels;
    free(contents.items);
}
