#include "tracer/collector/assembler.h"

#include <string.h>

#include "tracer/collector/blocks.h"
#include "tracer/collector/describe.h"
#include "tracer/collector/host_data.h"
#include "tracer/collector/lifetimes.h"
#include "tracer/collector/staged.h"
#include "tracer/collector/timeline.h"
#include "tracer/collector/tokens.h"

struct pending_call {
    struct call call;
    struct text entry; // the tail of its RECORD_ENTER
    struct circumstances circumstances;
};

// The thread that now writes to a ring.
struct ring_thread {
    struct thread row; // it is written with its first call
    char name[32];
    bool changed;
    int64_t last_time;
    uint64_t last_context;
    unsigned depth;
    struct pending_call open[MOST_NESTING];
    id_list chunks;
};

struct assembler {
    struct recording *recording;
    struct writer *writer;
    struct process process;
    struct text command;
    struct ring_thread *threads[MOST_RINGS];
    struct lifetimes lifetimes;
    struct blocks blocks;
    struct timeline timeline;
    struct address_space space;
    struct map stacks; // a key to an id
    struct staged staged;
    struct tokens tokens;
    struct map parameter_counts; // by kernel, plus one
    struct text text;
};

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
    return staged_collect(&assembler->staged);
}

static struct bytes entry_of(const struct pending_call *pending)
{
    return (struct bytes){text_string(&pending->entry), pending->entry.length};
}

// Gives the innermost open call its id, and with that its place in the order of calls.
static int64_t place_call(struct assembler *assembler, struct ring_thread *thread)
{
    struct call *call = &thread->open[thread->depth - 1].call;
    if (call->id)
        return call->id;
    writer_put_call(assembler->writer, call);
    for (unsigned i = 0; i + 1 < thread->depth; i++)
        thread->open[i].call.span = call->id - thread->open[i].call.id;
    assembler->process.calls += !call->parent;
    thread->row.last_call = call->id;
    thread->changed = true;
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

static const char *text_of(struct assembler *assembler, struct bytes tail)
{
    text_clear(&assembler->text);
    text_add_bytes(&assembler->text, tail.data, tail.size);
    return assembler->text.data;
}

static bool enter(struct assembler *assembler, struct ring_thread *thread,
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
    if (thread->depth) {
        struct call *parent = &thread->open[thread->depth - 1].call;
        call.parent = place_call(assembler, thread);
        call.stack = parent->stack;
        parent->kernel = call.kernel ? call.kernel : parent->kernel;
    } else {
        call.stack = (int64_t)map_get(&assembler->stacks, record->stack);
    }
    thread->last_time = record->time;
    thread->last_context = record->context;
    struct pending_call *pending = &thread->open[thread->depth++];
    pending->call = call;
    pending->circumstances = (struct circumstances){0};
    text_clear(&pending->entry);
    text_add_bytes(&pending->entry, tail.data, tail.size);
    if (!api_ordered_by_exit(call.api))
        place_call(assembler, thread);
    return true;
}

static void leave(struct assembler *assembler, struct ring_thread *thread,
                  const struct record_exit *record, struct bytes segments)
{
    struct pending_call *pending = &thread->open[thread->depth - 1];
    struct call *call = &pending->call;
    place_call(assembler, thread);
    thread->last_time = record->time;
    call->returned = true;
    call->code = (int)record->code;
    call->duration = record->time - assembler->recording->start - call->start;
    call->arguments =
        recording_arguments(assembler->recording, call->api, entry_of(pending), segments);
    writer_put_call(assembler->writer, call);
    thread->depth--;

    if (call->code || !lifetimes_concern(call->api))
        return;
    if (thread->depth)
        pending->circumstances.symbol = symbol_named_by(&thread->open[0]);
    cJSON *arguments = decode_arguments(call->api, entry_of(pending), segments);
    lifetimes_note(&assembler->lifetimes, call, arguments, pending->circumstances);
    cJSON_Delete(arguments);
}

static void flush_thread(struct assembler *assembler, struct ring_thread *thread,
                         flight_list *in_flight)
{
    for (unsigned i = 0; i < thread->depth; i++) {
        struct pending_call *pending = &thread->open[i];
        pending->call.arguments = recording_arguments(assembler->recording, pending->call.api,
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

static void end_thread(struct assembler *assembler, struct ring_thread *thread)
{
    if (thread->depth) {
        place_call(assembler, thread);
        note_suspects(assembler, &thread->open[thread->depth - 1]);
    }
    flush_thread(assembler, thread, NULL);
    thread->depth = 0;
    thread->chunks.count = 0;
}

static void begin_thread(struct assembler *assembler, struct ring_thread *thread, uint64_t tid,
                         const char *name)
{
    end_thread(assembler, thread);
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

// cuFFT gets its functions by a private path. The public call that does the same is filled in.
static void fill_in_lookup(struct assembler *assembler, struct ring_thread *thread,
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
    if (enter(assembler, thread, &entry,
              (struct bytes){(const char *)parameters, sizeof parameters})) {
        writer_add_fact(assembler->writer, place_call(assembler, thread), FACT_FILLED_IN, true);
        leave(assembler, thread, &(struct record_exit){entry.time, 0},
              (struct bytes){segments.data, segments.length});
    }
    text_free(&segments);
}

static void add_kernel(struct assembler *assembler, struct ring_thread *thread,
                       const struct record_kernel *record, struct bytes name)
{
    recording_add_kernel(assembler->recording, record->key, text_of(assembler, name));
    map_set(&assembler->parameter_counts, map_get(&assembler->recording->kernels, record->key),
            record->parameter_count + 1);
    if (lifetimes_is_live(&assembler->lifetimes, OBJECT_MODULE, record->module) &&
        !lifetimes_is_live(&assembler->lifetimes, OBJECT_FUNCTION, record->handle))
        fill_in_lookup(assembler, thread, record, name);
}

static bool add_payload(struct assembler *assembler, struct ring_thread *thread,
                        const struct record_payload *record)
{
    struct payload payload = record->payload;
    if ((unsigned)payload.role >= PAYLOAD_ROLES || (!record->token && !thread->depth))
        return false;
    payload.call = record->token ? tokens_call(&assembler->tokens, record->token)
                                 : place_call(assembler, thread);
    host_data_add_payload(assembler->recording, &payload, &thread->chunks, record->pointerless);
    return true;
}

static bool add_staged(struct assembler *assembler, struct ring_thread *thread,
                       const struct record_staged *record)
{
    int64_t call = place_call(assembler, thread);
    timeline_note_staged(&assembler->timeline, thread->open[0].call.id,
                         record->role == PAYLOAD_READBACK);
    return staged_expect(&assembler->staged, *record, call);
}

static void attach_note(struct assembler *assembler, struct ring_thread *thread,
                        enum record_type type, uint64_t number, const char *text)
{
    struct pending_call *pending = &thread->open[thread->depth - 1];
    int64_t call = place_call(assembler, thread);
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
    } else if (type == RECORD_WARNING) {
        writer_add_warning(assembler->writer, assembler->process.id, text);
    } else if (type == RECORD_PROBLEM) {
        char *reason = format_string("a process was not recorded: %s", text);
        recording_lose(assembler->recording, assembler->process.id, reason);
        free(reason);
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
        return enter(assembler, thread, head, tail);
    case RECORD_EXIT:
        if (!thread->depth || !is_a_time(((const struct record_exit *)head)->time))
            return false;
        leave(assembler, thread, head, tail);
        return true;
    case RECORD_PROCESS:
        describe_process(&assembler->process, &assembler->command, head,
                         (struct bytes){text_of(assembler, tail), tail.size});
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
    case RECORD_STAGED:
        return thread->depth && add_staged(assembler, thread, head);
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
            flush_thread(assembler, assembler->threads[ring], in_flight);
    }
    writer_put_process(assembler->writer, &assembler->process);
}

void assembler_finish(struct assembler *assembler)
{
    for (unsigned ring = 0; ring < MOST_RINGS; ring++) {
        struct ring_thread *thread = assembler->threads[ring];
        if (!thread)
            continue;
        end_thread(assembler, thread);
        for (unsigned i = 0; i < MOST_NESTING; i++)
            text_free(&thread->open[i].entry);
        free(thread->chunks.items);
        free(thread);
    }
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
