#include "tracer/inject/memory/host_calls.h"

#include <stdlib.h>

#include "base/driver.h"
#include "tracer/inject/memory/looks.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/streams.h"

struct host_call {
    uint64_t token;
    uint64_t stream; // its identity
    enum host_task task;
    size_t count;
    struct host_range ranges[];
};

static void perform(struct traced_thread *thread, const struct host_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        payload_send(thread, &call->ranges[i], call->token);
    if (call->task == ENTER_CALLBACK) {
        channel_send_note(thread, RECORD_REACHED, call->token, "");
        looks_before_callback(thread, call->token, call->stream);
    } else if (call->task == LEAVE_CALLBACK) {
        looks_after_callback(thread, call->token, call->stream);
    } else if (call->task == LEAVE_HOST_NODES) {
        looks_after_host_nodes(thread, call->token);
    }
}

static void run(void *call)
{
    struct traced_thread *thread = channel_thread();
    if (thread)
        perform(thread, call);
    free(call);
}

void host_calls_add(struct traced_thread *thread, uint64_t stream, enum host_task task,
                    const struct host_range *ranges, size_t count)
{
    struct host_call *call = malloc(sizeof *call + count * sizeof *ranges);
    if (call) {
        *call =
            (struct host_call){marks_token(thread), streams_identity(thread, stream), task, count};
        for (size_t i = 0; i < count; i++)
            call->ranges[i] = ranges[i];
    }
    CUresult result =
        call ? driver.cuLaunchHostFunc((CUstream)stream, run, call) : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result)
        return;
    free(call);
    // Ahead of the program's call, it is refused for the same reason as that will be.
    if (task != ENTER_CALLBACK && !api_result_is_sticky(result))
        channel_send_note(thread, RECORD_WARNING, 0,
                          "host data of a graph or a callback is not recorded: the driver refused "
                          "the tracer's host function");
}
