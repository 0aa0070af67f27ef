#include "tracer/collector/assembler.h"

#include <string.h>

#include "tracer/collector/calls.h"
#include "tracer/collector/describe.h"
#include "tracer/collector/host_data.h"

struct assembler *assembler_create(struct recording *recording, int64_t pid,
                                   const struct pointers *pointers)
{
    struct assembler *assembler = allocate(sizeof *assembler);
    assembler->recording = recording;
    assembler->writer = recording->writer;
    assembler->lifetimes.writer = recording->writer;
    assembler->process.pid = pid;
    writer_put_process(assembler->writer, &assembler->process);
    assembler->blocks.process = assembler->process.id;
    assembler->timeline =
        (struct timeline){.recording = recording, .process = assembler->process.id};
    assembler->staged = (struct staged){
        .recording = recording, .process = assembler->process.id, .pointers = pointers};
    return assembler;
}

void assembler_add_area(struct assembler *assembler, int file)
{
    staged_add_area(&assembler->staged, file);
}

uint64_t assembler_collect(struct assembler *assembler)
{
    return collectives_read_marks(assembler, false) + staged_collect(&assembler->staged);
}

static void begin_thread(struct assembler *assembler, struct ring_thread *thread, uint64_t tid,
                         const char *name)
{
    calls_end(assembler, thread, PROCESS_EXITED);
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->row = (struct thread){
        .process = assembler->process.id, .tid = (int64_t)tid, .name = thread->name};
}

static void add_stack(struct assembler *assembler, const struct record_stack *record,
                      struct bytes tail)
{
    if (!map_get(&assembler->stacks, record->key))
        map_set(&assembler->stacks, record->key,
                frames_add_stack(&assembler->recording->frames, &assembler->space, record, tail,
                                 (int64_t)map_get(&assembler->stacks, record->forward)));
}

static void add_kernel(struct assembler *assembler, struct ring_thread *thread,
                       const struct record_kernel *record, struct bytes name)
{
    recording_add_kernel(assembler->recording, record->key, text_of(assembler, name));
    map_set(&assembler->parameter_counts, map_get(&assembler->recording->kernels, record->key),
            record->parameter_count + 1);
    if (lifetimes_is_live(&assembler->lifetimes, OBJECT_MODULE, record->module) &&
        !lifetimes_is_live(&assembler->lifetimes, OBJECT_FUNCTION, record->handle))
        calls_fill_in_lookup(assembler, thread, record, name);
}

static bool add_payload(struct assembler *assembler, struct ring_thread *thread,
                        const struct record_payload *record)
{
    struct payload payload = record->payload;
    if ((unsigned)payload.role >= PAYLOAD_ROLES || (!record->token && !thread->depth))
        return false;
    payload.call = record->token ? tokens_call(&assembler->tokens, record->token)
                                 : calls_place(assembler, thread);
    host_data_add_payload(assembler->recording, &payload, &thread->chunks, record->pointerless);
    return true;
}

static bool add_staged(struct assembler *assembler, struct ring_thread *thread,
                       const struct record_staged *record)
{
    if (!record->is_delivery && !thread->depth)
        return false;
    int64_t call = record->is_delivery ? tokens_call(&assembler->tokens, record->token)
                                       : calls_place(assembler, thread);
    timeline_note_staged(&assembler->timeline, record->is_delivery ? call : thread->open[0].call.id,
                         record->role == PAYLOAD_READBACK);
    return staged_expect(&assembler->staged, *record, call);
}

static void attach_note(struct assembler *assembler, struct ring_thread *thread,
                        enum record_type type, uint64_t number, const char *text)
{
    struct pending_call *pending = &thread->open[thread->depth - 1];
    int64_t call = calls_place(assembler, thread);
    if (type == RECORD_LOG) {
        writer_add_log(assembler->writer, call, text);
    } else if (type == RECORD_CONTEXT_END) {
        lifetimes_end_context(&assembler->lifetimes, number, call);
    } else if (type == RECORD_CORRELATION) {
        timeline_correlate(&assembler->timeline, (uint32_t)number, thread->open[0].call.id);
    } else if (type == RECORD_TOKEN) {
        tokens_note(&assembler->tokens, number, call);
    } else if (type == RECORD_AWAITED) {
        tokens_add_wait(&assembler->tokens, assembler->writer, call, number);
    } else if (strcmp(text, FACT_SIZE) == 0) {
        pending->circumstances.size = number;
    } else {
        pending->circumstances.captured |= strcmp(text, FACT_CAPTURED_INTO) == 0;
        writer_add_fact(assembler->writer, call, text, number);
    }
}

static bool take_note(struct assembler *assembler, struct ring_thread *thread,
                      enum record_type type, uint64_t number, const char *text)
{
    if (type == RECORD_THREAD) {
        begin_thread(assembler, thread, number, text);
    } else if (type == RECORD_JOB) {
        recording_name_job(assembler->recording, text);
    } else if (type == RECORD_WARNING) {
        writer_add_warning(assembler->writer, assembler->process.id, text);
    } else if (type == RECORD_PROBLEM) {
        char *reason = format_string("a process was not recorded: %s", text);
        recording_lose(assembler->recording, assembler->process.id, reason);
        free(reason);
    } else if (type == RECORD_FIRST_RESULT && assembler->first_call.id) {
        assembler->has_first_result = true;
        assembler->first_call.code = (int)number;
        if (number)
            writer_put_call(assembler->writer, &assembler->first_call);
    } else if (type == RECORD_REACHED) {
        tokens_add_wait(&assembler->tokens, assembler->writer, writer_next_call(assembler->writer),
                        number);
    } else if (thread->depth) {
        attach_note(assembler, thread, type, number, text);
    } else {
        return false;
    }
    return true;
}

static size_t head_size(enum record_type type)
{
    static const size_t sizes[RECORD_REACHED + 1] = {
        [RECORD_PROCESS] = sizeof(struct record_process),
        [RECORD_DEVICE] = sizeof(struct record_device),
        [RECORD_MODULE] = sizeof(struct record_module),
        [RECORD_STACK] = sizeof(struct record_stack),
        [RECORD_ENTER] = sizeof(struct record_enter),
        [RECORD_EXIT] = sizeof(struct record_exit),
        [RECORD_KERNEL] = sizeof(struct record_kernel),
        [RECORD_RANGE] = sizeof(struct record_range),
        [RECORD_WORK] = sizeof(struct record_work),
        [RECORD_BLOCK] = sizeof(struct record_block),
        [RECORD_COLLECTIVE] = sizeof(struct record_collective),
        [RECORD_COLLECTIVE_END] = sizeof(struct record_collective_end),
        [RECORD_STAGED] = sizeof(struct record_staged),
        [RECORD_CHUNK] = sizeof(struct record_chunk),
        [RECORD_PAYLOAD] = sizeof(struct record_payload),
    };
    if ((unsigned)type >= LENGTH(sizes))
        return SIZE_MAX;
    return sizes[type] ? sizes[type] : sizeof(struct record_note);
}

bool assembler_take(struct assembler *assembler, unsigned ring, enum record_type type,
                    struct bytes body)
{
    size_t size = head_size(type);
    if (body.size < size)
        return false;
    if (!assembler->threads[ring])
        assembler->threads[ring] = allocate(sizeof(struct ring_thread));
    struct ring_thread *thread = assembler->threads[ring];
    const void *head = body.data;
    struct bytes tail = {body.data + size, body.size - size};
    switch (type) {
    case RECORD_ENTER:
        return calls_enter(assembler, thread, head, tail);
    case RECORD_EXIT:
        if (!thread->depth || !is_a_time(((const struct record_exit *)head)->time))
            return false;
        calls_leave(assembler, thread, head, tail);
        return true;
    case RECORD_PROCESS:
        describe_process(&assembler->process, &assembler->command, head,
                         (struct bytes){text_of(assembler, tail), tail.size});
        assembler->place = ((const struct record_process *)head)->place;
        writer_put_rank(assembler->writer, assembler->process.id, assembler->place, PROCESS_UNSEEN);
        return true;
    case RECORD_DEVICE:
        describe_device(assembler->writer, assembler->process.id,
                        *(const struct record_device *)head, tail);
        return true;
    case RECORD_MODULE:
        address_space_add(&assembler->space, &assembler->recording->frames, head,
                          text_of(assembler, tail));
        return true;
    case RECORD_STACK:
        add_stack(assembler, head, tail);
        return true;
    case RECORD_KERNEL:
        add_kernel(assembler, thread, head, tail);
        return true;
    case RECORD_RANGE:
        return timeline_take_range(&assembler->timeline, head, text_of(assembler, tail), tail.size);
    case RECORD_WORK:
        return timeline_take_work(&assembler->timeline, head, text_of(assembler, tail));
    case RECORD_BLOCK:
        return blocks_take(
            &assembler->blocks, &assembler->lifetimes, head, tail,
            (int64_t)map_get(&assembler->stacks, ((const struct record_block *)head)->stack));
    case RECORD_COLLECTIVE:
        return collectives_take(assembler, thread, head);
    case RECORD_COLLECTIVE_END:
        return collectives_take_end(assembler, head);
    case RECORD_STAGED:
        return add_staged(assembler, thread, head);
    case RECORD_CHUNK:
        PUSH(&thread->chunks, host_data_add_chunk(assembler->recording,
                                                  ((const struct record_chunk *)head)->hash, tail));
        return true;
    case RECORD_PAYLOAD:
        return add_payload(assembler, thread, head);
    default:
        return take_note(assembler, thread, type, ((const struct record_note *)head)->number,
                         text_of(assembler, tail));
    }
}

void assembler_flush(struct assembler *assembler, flight_list *in_flight)
{
    for (unsigned ring = 0; ring < MOST_RINGS; ring++) {
        if (assembler->threads[ring])
            calls_flush(assembler, assembler->threads[ring], in_flight);
    }
    writer_put_process(assembler->writer, &assembler->process);
}

void assembler_finish(struct assembler *assembler, enum process_end end)
{
    for (unsigned ring = 0; ring < MOST_RINGS; ring++) {
        struct ring_thread *thread = assembler->threads[ring];
        if (!thread)
            continue;
        calls_end(assembler, thread, end);
        for (unsigned i = 0; i < MOST_NESTING; i++)
            text_free(&thread->open[i].entry);
        free(thread->chunks.items);
        free(thread);
    }
    if (assembler->first_call.id && assembler->process.calls == 1 && !assembler->has_first_result &&
        assembler->first_call.api->effect == EFFECT_INIT)
        recording_lose(assembler->recording, assembler->process.id,
                       "a process stopped before the result of its cuInit was known, so that may "
                       "not have succeeded");
    collectives_read_marks(assembler, true);
    writer_put_rank(assembler->writer, assembler->process.id, assembler->place, end);
    collectives_free(&assembler->collectives);
    staged_finish(&assembler->staged);
    writer_put_process(assembler->writer, &assembler->process);
    lifetimes_free(&assembler->lifetimes);
    blocks_free(&assembler->blocks);
    timeline_free(&assembler->timeline);
    address_space_free(&assembler->space);
    map_free(&assembler->stacks, NULL);
    tokens_free(&assembler->tokens);
    map_free(&assembler->parameter_counts, NULL);
    text_free(&assembler->command);
    text_free(&assembler->text);
    free(assembler);
}
