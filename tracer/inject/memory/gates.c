#include "tracer/inject/memory/gates.h"

#include <cupti.h>
#include <pthread.h>

#include "tracer/inject/memory/host_calls.h"
#include "tracer/inject/memory/looks.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/peek.h"

enum { MOST_GATES = 1024 };

static struct gate {
    uint64_t address, size;
    uint64_t token, stream;
    uint64_t value;
    bool is_sent;
} gates[MOST_GATES];
static atomic_size_t count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Returns whether the word is in host memory.
static bool add_gate(struct traced_thread *thread, uint64_t address, uint64_t size, uint64_t stream,
                     bool captured)
{
    struct allocation allocation;
    if (!mapped_describe(address, &allocation))
        return false;
    pthread_mutex_lock(&lock);
    if (captured || allocation.is_io || count == MOST_GATES)
        channel_send_note(thread, RECORD_WARNING, 0,
                          "a value in host memory that a stream waits for is not recorded, so a "
                          "replay may wait for ever");
    else
        gates[count++] = (struct gate){address, size, marks_token(thread),
                                       streams_identity(thread, stream), .is_sent = false};
    pthread_mutex_unlock(&lock);
    return !captured;
}

static bool note_operation(struct traced_thread *thread, CUstreamBatchMemOpType type,
                           uint64_t address, uint64_t stream, bool captured)
{
    bool is_wide =
        type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    uint64_t size = is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
    if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64)
        return add_gate(thread, address, size, stream, captured);
    if (!captured && (is_wide || type == CU_STREAM_MEM_OP_WRITE_VALUE_32))
        looks_note_write(thread, (struct touch){address, size, .writes = true},
                         streams_identity(thread, stream));
    return false;
}

void gates_note_call(struct traced_thread *thread, const struct api *api, const void *parameters,
                     bool captured)
{
    static const struct {
        const char *name;
        CUstreamBatchMemOpType type;
    } singles[] = {{"cuStreamWaitValue32", CU_STREAM_MEM_OP_WAIT_VALUE_32},
                   {"cuStreamWaitValue64", CU_STREAM_MEM_OP_WAIT_VALUE_64},
                   {"cuStreamWriteValue32", CU_STREAM_MEM_OP_WRITE_VALUE_32},
                   {"cuStreamWriteValue64", CU_STREAM_MEM_OP_WRITE_VALUE_64}};
    uint64_t stream = streams_of_call(api, parameters);
    bool waits_for_host = false;
    for (size_t i = 0; i < sizeof singles / sizeof *singles; i++) {
        if (api_is(api, singles[i].name))
            waits_for_host = note_operation(
                thread, singles[i].type, ((const cuStreamWaitValue32_v2_params *)parameters)->addr,
                stream, captured);
    }
    const cuStreamBatchMemOp_v2_params *batch = parameters;
    for (size_t i = 0; api_is(api, "cuStreamBatchMemOp") && i < batch->count; i++)
        waits_for_host |= note_operation(thread, batch->paramArray[i].operation,
                                         batch->paramArray[i].waitValue.address, stream, captured);
    if (waits_for_host)
        host_calls_add(thread, stream, LEAVE_CALLBACK, NULL, 0);
}

static void poll_gate(struct traced_thread *thread, struct gate *gate)
{
    uint64_t value = 0;
    if (!peek(&value, gate->address, gate->size) || (gate->is_sent && value == gate->value))
        return;
    // If the GPU does not set it after all, it comes with the other changes, after those waits.
    if (looks_other_stream_writes(gate->address, gate->stream)) {
        channel_send_note(thread, RECORD_FACT, true, FACT_WAITS_BOUNDED);
        return;
    }
    gate->value = value;
    gate->is_sent = true;
    payload_send_copy(thread, PAYLOAD_FLAG, gate->address, &value, gate->size, 0);
}

void gates_poll(struct traced_thread *thread)
{
    if (!atomic_load_explicit(&count, memory_order_relaxed))
        return;
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_passed = marks_passed(gates[i].token);
        poll_gate(thread, &gates[i]);
        if (!is_passed)
            gates[kept++] = gates[i];
    }
    count = kept;
    pthread_mutex_unlock(&lock);
}
