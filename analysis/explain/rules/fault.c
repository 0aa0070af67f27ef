// A fault of the GPU, as far as the trace alone tells: the launches that were not known to have
// finished.
#include "analysis/explain/faults/fault.h"
#include "analysis/explain/inquiry.h"
#include "analysis/model/order.h"

struct suspects {
    size_t count;
    int64_t earliest;
    bool complete;      // no earlier launch can be pending
    call_list distinct; // the latest launch of each kernel from each line
};

static void add_suspect(struct trace *trace, const struct call *call, struct suspects *suspects)
{
    suspects->count++;
    suspects->earliest = call->id;
    EACH (known, &suspects->distinct) {
        if (known->kernel == call->kernel &&
            trace_location(trace, known) == trace_location(trace, call))
            return;
    }
    if (suspects->distinct.count < MOST_RELATED)
        PUSH(&suspects->distinct, *call);
    else
        limit_reached(trace, "only the suspects of the last %d kernels or lines are listed",
                      MOST_RELATED);
}

static struct suspects find_suspects(struct inquiry *inquiry)
{
    struct suspects suspects = {0};
    struct order *order = order_at_call(inquiry->trace, &inquiry->inner.call);
    for (struct call call; order_next_pending(order, &call);) {
        if (call.api->kind == KIND_LAUNCH || call.api->kind == KIND_GRAPH_LAUNCH)
            add_suspect(inquiry->trace, &call, &suspects);
    }
    suspects.complete = order_end(order);
    return suspects;
}

static struct diagnosis diagnose_suspect(struct inquiry *inquiry, const struct call *launch)
{
    return diagnose_fault(inquiry->trace,
                          &(struct fault){.code = inquiry->code,
                                          .launch = trace_outermost(inquiry->trace, launch),
                                          .limits = limits_mark(inquiry->trace)});
}

static void list_suspects(struct inquiry *inquiry, const struct suspects *suspects)
{
    conclude(inquiry, "fault-suspects",
             "A kernel faulted earlier, and this call only reports it: faults are asynchronous.");
    inquiry->diagnosis->first_suspect = suspects->earliest;
    if (suspects->count)
        text_add(&inquiry->diagnosis->message,
                 " The suspects are the %zu launches not known to have finished.", suspects->count);
    for (size_t i = suspects->distinct.count; i-- > 0;) {
        const struct call *launch = &suspects->distinct.items[i];
        relate(inquiry, launch->id, "suspect launched");
        struct diagnosis evidence = diagnose_suspect(inquiry, launch);
        inquiry->diagnosis->caused_by =
            evidence.caused_by ? evidence.caused_by : inquiry->diagnosis->caused_by;
        diagnosis_free(&evidence);
    }
    advise(inquiry, "run 'cutrace bisect' on a GPU, which finds the guilty launch");
}

static bool conclude_stopped(struct inquiry *inquiry)
{
    inquiry->diagnosis->beyond_replay = "the cause lies outside what a replay does";
    conclude(inquiry, "gpu-stopped",
             "%s. This call only reports it, and the process can use CUDA no more.",
             inquiry->code == CUDA_ERROR_MPS_CLIENT_TERMINATED
                 ? "The MPS server terminated this client"
             : inquiry->code == CUDA_ERROR_EXTERNAL_DEVICE
                 ? "A device outside CUDA, whose signal the GPU waited for, reported an error"
                 : "The GPU contained an error, such as a bad access to a peer GPU's memory, or "
                   "one of its hardware");
    return advise(inquiry, "look in the logs of the system and of what shares the GPU");
}

bool explain_fault(struct inquiry *inquiry)
{
    if (!api_result_is_sticky(inquiry->code))
        return false;
    if (!api_result_is_kernel_fault(inquiry->code))
        return conclude_stopped(inquiry);
    struct suspects suspects = find_suspects(inquiry);
    if (suspects.count == 1) {
        diagnosis_free(inquiry->diagnosis);
        *inquiry->diagnosis = diagnose_suspect(inquiry, &suspects.distinct.items[0]);
        text_add(
            &inquiry->diagnosis->message,
            " Faults are asynchronous, and this is the only %slaunch not known to have finished.",
            suspects.complete ? "" : "recent ");
        if (!inquiry->diagnosis->fix.length)
            advise(inquiry, "run 'cutrace bisect' on a GPU, which proves it and tells more");
        relate(inquiry, inquiry->outer.call.id, "reported");
    } else {
        list_suspects(inquiry, &suspects);
    }
    free(suspects.distinct.items);
    return true;
}
