// Host memory, uploads and module images in an exported program.
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "tools/cutrace/formats/c/writer.h"
#include "tools/cutrace/formats/output.h"

#define LARGEST_INLINE (2 * KIB)
#define LARGEST_INLINE_TEXT (16 * KIB)
#define LARGEST_REJECTED (4 * GIB)
#define PAGE (4 * KIB)

void c_note_pageable(struct c_writer *writer)
{
    const struct call *call = &writer->step->call;
    EACH (action, &writer->step->actions) {
        uint64_t start = action->region.address;
        if (action->kind != ACTION_USE_PAGEABLE || start > INT64_MAX)
            continue;
        // The size in a call that failed may be anything.
        uint64_t size = smaller(action->region.width, call->code ? LARGEST_REJECTED : INT64_MAX);
        bool registered = call->api->memory == OBJECT_REGISTERED;
        PUSH(&writer->host_buffers,
             (struct c_host_buffer){.start = registered ? round_down(start, PAGE) : start,
                                    .end = start + larger(size, 1),
                                    .registered = registered});
    }
}

void c_merge_host_buffers(struct c_writer *writer)
{
    struct c_host_buffer *buffers = writer->host_buffers.items;
    if (!buffers)
        return;
    qsort(buffers, writer->host_buffers.count, sizeof *buffers, compare_addresses);
    size_t kept = 1;
    EACH (buffer, &writer->host_buffers) {
        struct c_host_buffer *last = &buffers[kept - 1];
        if (buffer->start < last->end) {
            last->end = larger(last->end, buffer->end);
            last->registered |= buffer->registered;
        } else {
            buffers[kept++] = *buffer;
        }
    }
    writer->host_buffers.count = kept;
}

void c_allocate_host_buffers(struct c_writer *writer)
{
    EACH (buffer, &writer->host_buffers) {
        size_t number = (size_t)(buffer - writer->host_buffers.items) + 1;
        uint64_t size = buffer->end - buffer->start;
        uint64_t offset = buffer->start % PAGE;
        if (!buffer->used)
            continue;
        text_add(&writer->declarations, "static char *host%zu;\n", number);
        if (buffer->registered)
            c_statement(writer,
                        "host%zu = (char *)aligned_alloc(%" PRIu64 ", %" PRIu64 ") + %" PRIu64 ";",
                        number, PAGE, round_up(size + offset, PAGE), offset);
        else
            c_statement(writer, "host%zu = calloc(1, %" PRIu64 ");", number, size);
    }
}

static char *write_file(const struct c_writer *writer, const char *name, const char *bytes,
                        size_t size)
{
    const char *dot = strrchr(path_base(writer->output), '.');
    int stem = (int)(dot ? dot - writer->output : (ptrdiff_t)strlen(writer->output));
    char *path = format_string("%.*s-%s.bin", stem, writer->output, name);
    FILE *stream = output_create(path);
    if (fwrite(bytes, 1, size, stream) != size || fclose(stream) != 0)
        die(STATUS_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
    return path;
}

static void declare_array(struct text *text, const char *name, const char *bytes, size_t size,
                          bool is_text)
{
    text_add(text, "static _Alignas(16) const unsigned char %s[] =%s", name,
             is_text ? "\n    " : " {");
    if (is_text)
        c_add_string(text, bytes, strlen(bytes));
    for (size_t i = 0; !is_text && i < size; i++)
        text_add(text, "%s%u,", i % 24 ? " " : "\n    ", (unsigned char)bytes[i]);
    text_add(text, "%s;\n", is_text ? "" : "\n}");
}

// An expression for a payload's bytes. Equal payloads share it.
static const char *data_of(struct c_writer *writer, const struct payload *payload,
                           const char *bytes, size_t size)
{
    char *known = map_get_pointer(&writer->data, payload->digest.low);
    if (known)
        return known;
    bool image = payload->role >= PAYLOAD_IMAGE;
    bool is_text = image && strlen(bytes) + 1 >= size;
    char *name = format_string("%s%zu", image ? "image" : "data", writer->data.count + 1);
    struct text expression = {0};
    if (!writer->output || size <= (is_text ? LARGEST_INLINE_TEXT : LARGEST_INLINE)) {
        declare_array(&writer->declarations, name, bytes, size, is_text);
        text_add(&expression, "%s", name);
    } else {
        char *path = write_file(writer, name, bytes, size);
        text_add(&expression, "load(");
        c_add_string(&expression, path_base(path), strlen(path_base(path)));
        text_add(&expression, ", %zu)", size);
        writer->needs[SUPPORT_LOAD] = true;
        free(path);
    }
    free(name);
    map_set_pointer(&writer->data, payload->digest.low, expression.data);
    return expression.data;
}

// Returns the stored bytes and a null after them, for the caller to free.
static char *read_stored(struct c_writer *writer, const struct payload *payload, size_t *size)
{
    *size = trace_stored_size(writer->trace, payload);
    char *bytes = allocate(*size + 1);
    *size = trace_read_payload(writer->trace, payload, 0, bytes, *size);
    if (*size < payload->size)
        warn("the trace lacks data of call %" PRId64 "; the program has zeros there",
             payload->call);
    return bytes;
}

static void add_image_part(struct c_writer *writer, struct text *text,
                           const struct payload *payload)
{
    size_t size;
    char *bytes = read_stored(writer, payload, &size);
    text_add(text, "%s", size ? data_of(writer, payload, bytes, size) : "NULL");
    free(bytes);
}

void c_add_image(struct c_writer *writer, struct text *text, int64_t call, bool always_wrapped)
{
    payload_list payloads = trace_payloads(writer->trace, call);
    if (!payloads.count) {
        text_add(text, "NULL");
    } else if (always_wrapped || payloads.items[0].role == PAYLOAD_WRAPPED) {
        writer->needs[SUPPORT_WRAP] = true;
        text_add(text, "wrap(%zu, (const void *[]){", payloads.count);
        EACH (payload, &payloads) {
            text_add(text, "%s", payload == payloads.items ? "" : ", ");
            add_image_part(writer, text, payload);
        }
        text_add(text, "})");
    } else {
        add_image_part(writer, text, payloads.items);
    }
    free(payloads.items);
}

static void set_pointers(struct c_writer *writer, const char *target, const char *bytes,
                         size_t size)
{
    struct text pointer = {0};
    for (struct scanner scan = memory_scan(plan_memory(writer->plan), bytes, size);
         scanner_next(&scan);) {
        text_clear(&pointer);
        if (!c_add_pointer(writer, &pointer, scan.word) || scanner_is_two_integers(&scan))
            continue;
        c_statement(writer, "set_pointer((char *)%s + %zu, %s);", target, scan.offset,
                    pointer.data);
        writer->needs[SUPPORT_POINTER] = true;
    }
    text_free(&pointer);
}

void c_add_payload(struct c_writer *writer, const struct action *write, const char *target)
{
    size_t size;
    char *bytes = read_stored(writer, &write->payload, &size);
    size_t wanted = region_bytes(&write->region);
    if (size < wanted)
        c_statement(writer, "memset(%s, 0, %zu);", target, wanted);
    if (size)
        c_statement(writer, "memcpy(%s, %s, %zu);", target,
                    data_of(writer, &write->payload, bytes, size), (size_t)smaller(size, wanted));
    set_pointers(writer, target, bytes, smaller(size, wanted));
    free(bytes);
}
