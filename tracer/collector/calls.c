#include "tracer/collector/calls.h"

#include <cuda.h>

static struct bytes entry_of(const struct pending_call *pending)
{
    return (struct bytes){text_string(&pending->entry), pending->entry.length};
}

static void put_new(struct assembler *assembler, struct ring_thread *thread, struct call *call)
{
    writer_put_call(assembler->writer, call);
    assembler->process.calls += !call->parent;
    thread->row.last_call = call->id;
    thread->changed = true;
}

int64_t calls_place(struct assembler *assembler, struct ring_thread *thread)
{
    struct call *call = &thread->open[thread->depth - 1].call;
    if (call->id)
        return call->id;
    put_new(assembler, thread, call);
    for (unsigned i = 0; i + 1 < thread->depth; i++)
        thread->open[i].call.span = call->id - thread->open[i].call.id;
    return call->id;
}

static bool read_nothing(void *to, uint64_t from, size_t size)
{
    (void)to;
    (void)from;
    (void)size;
    return false;
}

static uint64_t symbol_named_by(const struct pending_call *pending)
{
    const struct api *api = pending->call.api;
    if (!api->parameters || pending->entry.length < api->parameters->size)
        return 0;
    return native_role(api, ROLE_SYMBOL, pending->entry.data, read_nothing);
}

bool calls_enter(struct assembler *assembler, struct ring_thread *thread,
                 const struct record_enter *record, struct bytes tail)
{
    struct recording *recording = assembler->recording;
    if (thread->depth == MOST_NESTING || !is_a_time(record->time) ||
        (record->api >= api_count && record->api != UNKNOWN_API))
        return false;
    if (!thread->row.id)
        writer_put_thread(assembler->writer, &thread->row);
    struct call call = {
        .process = assembler->process.id,
        .thread = thread->row.id,
        .api = record->api == UNKNOWN_API
                   ? recording_unknown_api(recording, text_of(assembler, tail),
                                           record->domain != DOMAIN_DRIVER)
                   : &api_table[record->api],
        .kernel = record->kernel ? (int64_t)map_get(&recording->kernels, record->kernel) : 0,
        .context = lifetimes_context(&assembler->lifetimes, record->context),
        .start = record->time - recording->start,
    };
    if (record->is_nccls)
        call.api = recording_api_of_nccl(recording, call.api);
    if (thread->depth) {
        struct call *parent = &thread->open[thread->depth - 1].call;
        call.parent = calls_place(assembler, thread);
        call.stack = parent->stack;
        parent->kernel = call.kernel ? call.kernel : parent->kernel;
    } else {
        call.stack = (int64_t)map_get(&assembler->stacks, record->stack);
    }
    thread->last_time = record->time;
    thread->last_context = record->context;
    assembler->latest_start = call.start;
    struct pending_call *pending = &thread->open[thread->depth++];
    pending->call = call;
    pending->circumstances = (struct circumstances){0};
    text_clear(&pending->entry);
    text_add_bytes(&pending->entry, tail.data, tail.size);
    if (!api_ordered_by_exit(call.api))
        calls_place(assembler, thread);
    return true;
}

void calls_leave(struct assembler *assembler, struct ring_thread *thread,
                 const struct record_exit *record, struct bytes segments)
{
    struct pending_call *pending = &thread->open[thread->depth - 1];
    struct call *call = &pending->call;
    calls_place(assembler, thread);
    thread->last_time = record->time;
    call->returned = true;
    call->code = (int)record->code;
    call->duration = record->time - assembler->recording->start - call->start;
    call->arguments = recording_arguments(assembler->recording, call, entry_of(pending), segments);
    writer_put_call(assembler->writer, call);
    thread->depth--;
    if (!assembler->first_call.id)
        assembler->first_call = *call;

    struct call actual = *call;
    if (call->api->flags & API_OF_NCCL) {
        if (call->code && call->code != CUDA_ERROR_NOT_READY && !call->parent &&
            !(call->api->flags & API_ECHO))
            assembler->collectives.failed_call = call->id;
        // What NCCL looks up or adds to may be the program's, which a replay must get by a call
        // that it issues. A module would have lookups filled in.
        actual.api = call->api->base;
        if (actual.api->class != CLASS_REPLAYED || actual.api->flags & API_OWNED ||
            actual.api->kind == KIND_NODE || actual.api->kind == KIND_LOAD)
            return;
    }
    if (call->code || !lifetimes_concern(actual.api))
        return;
    if (thread->depth)
        pending->circumstances.symbol = symbol_named_by(&thread->open[0]);
    cJSON *arguments = decode_arguments(call->api, entry_of(pending), segments);
    lifetimes_note(&assembler->lifetimes, &actual, arguments, pending->circumstances);
    cJSON_Delete(arguments);
}

struct call calls_add_collective(struct assembler *assembler, struct ring_thread *thread,
                                 const struct record_collective *record)
{
    struct recording *recording = assembler->recording;
    const struct collective *collective = &record->collective;
    const uint64_t parameters[] = {
        collective->target, COLLECTIVE_SOURCE,
        collective_bytes_delivered(collective, record->rank, record->size), collective->stream};
    if (!thread->row.id)
        writer_put_thread(assembler->writer, &thread->row);
    struct call call = {.process = assembler->process.id,
                        .thread = thread->row.id,
                        .api = recording_api_of_collective(recording, collective->kind),
                        .stack = (int64_t)map_get(&assembler->stacks, record->stack),
                        .context = lifetimes_context(&assembler->lifetimes, record->context),
                        .returned = true,
                        .start = collective->start - recording->start};
    call.arguments = recording_arguments(
        recording, &call, (struct bytes){(const char *)parameters, sizeof parameters},
        (struct bytes){"", 0});
    put_new(assembler, thread, &call);
    assembler->latest_start = call.start;
    return call;
}

void calls_flush(struct assembler *assembler, struct ring_thread *thread, flight_list *in_flight)
{
    for (unsigned i = 0; i < thread->depth; i++) {
        struct pending_call *pending = &thread->open[i];
        pending->call.arguments = recording_arguments(assembler->recording, &pending->call,
                                                      entry_of(pending), (struct bytes){"", 0});
        if (pending->call.id)
            writer_put_call(assembler->writer, &pending->call);
        else if (in_flight)
            PUSH(in_flight, pending->call);
    }
    if (thread->changed)
        writer_put_thread(assembler->writer, &thread->row);
    thread->changed = false;
}

// What a call that never returned may have crashed on.
static void note_suspects(struct assembler *assembler, const struct pending_call *pending)
{
    const struct call *call = &pending->call;
    const struct api_type *type = call->api->parameters;
    uint64_t count = map_get(&assembler->parameter_counts, call->kernel);
    if (count)
        writer_add_fact(assembler->writer, call->id, FACT_PARAMETERS, count - 1);
    for (uint32_t i = 0; type && pending->entry.length >= type->size && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        uint64_t word = native_load(field->type, pending->entry.data + field->offset);
        if (field->type->kind >= TYPE_STRING && word && !could_be_address(word)) {
            writer_add_fact(assembler->writer, call->id, FACT_BAD_ARGUMENT, i);
            break;
        }
    }
}

void calls_end(struct assembler *assembler, struct ring_thread *thread, enum process_end end)
{
    if (thread->depth) {
        calls_place(assembler, thread);
        writer_add_fact(assembler->writer, thread->open[0].call.id, FACT_PROCESS_END, end);
        note_suspects(assembler, &thread->open[thread->depth - 1]);
    }
    calls_flush(assembler, thread, NULL);
    thread->depth = 0;
    thread->chunks.count = 0;
}

void calls_fill_in_lookup(struct assembler *assembler, struct ring_thread *thread,
                          const struct record_kernel *record, struct bytes name)
{
    const uint64_t parameters[] = {true, record->module, true};
    struct text segments = {0};
    text_add_bytes(&segments, &(uint32_t){sizeof record->handle}, sizeof(uint32_t));
    text_add_bytes(&segments, &record->handle, sizeof record->handle);
    text_add_bytes(&segments, &(uint32_t){name.size}, sizeof(uint32_t));
    text_add_bytes(&segments, name.data, name.size);
    struct record_enter entry = {.time = thread->last_time,
                                 .context = thread->last_context,
                                 .api = api_find("cuModuleGetFunction") - api_table};
    if (calls_enter(assembler, thread, &entry,
                    (struct bytes){(const char *)parameters, sizeof parameters})) {
        writer_add_fact(assembler->writer, calls_place(assembler, thread), FACT_FILLED_IN, true);
        calls_leave(assembler, thread, &(struct record_exit){entry.time, 0},
                    (struct bytes){segments.data, segments.length});
    }
    text_free(&segments);
}
