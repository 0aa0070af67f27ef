#include "tracer/inject/capture.h"

#include <string.h>

#include "schema/api/native.h"
#include "tracer/inject/peek.h"

#define NO_COUNT UINT64_MAX

struct capture {
    char *next;
    char *end;
    const struct api *api;
    const struct kernel *kernel;
    enum capture_moment moment;
    bool trusted; // the pointer at hand is known to be good
};

static void walk(struct capture *capture, const struct api_type *type, const char *at, int64_t tag,
                 uint64_t count);

static bool read_memory(const struct capture *capture, void *to, uint64_t from, size_t size)
{
    if (!capture->trusted || !from || !size)
        return !size || peek(to, from, size);
    memcpy(to, (const void *)from, size);
    return true;
}

// Zeros follow the bytes that are read, up to `size`. Returns the copy, or NULL if the segment is
// marked as unread.
static const char *add_padded(struct capture *capture, uint64_t from, uint64_t read, uint64_t size)
{
    uint32_t length = SEGMENT_UNREAD;
    size_t room = capture->end - capture->next;
    if (room < sizeof length)
        return NULL;
    char *copy = capture->next + sizeof length;
    if (size <= room - sizeof length && read_memory(capture, copy, from, read)) {
        memset(copy + read, 0, size - read);
        length = size;
    }
    memcpy(capture->next, &length, sizeof length);
    capture->next = copy + (length == SEGMENT_UNREAD ? 0 : length);
    return length == SEGMENT_UNREAD ? NULL : copy;
}

static void add_segment(struct capture *capture, uint64_t from, uint64_t size)
{
    add_padded(capture, from, size, size);
}

static void add_unread(struct capture *capture)
{
    add_segment(capture, 0, UINT64_MAX);
}

static void add_parameters(struct capture *capture, uint64_t pointers)
{
    const struct kernel *kernel = capture->kernel;
    if (!kernel) {
        add_unread(capture);
        return;
    }
    uint32_t count = kernel->count;
    add_segment(capture, (uintptr_t)&count, sizeof count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address;
        if (read_memory(capture, &address, pointers + i * sizeof address, sizeof address))
            add_segment(capture, address, kernel->sizes[i]);
        else
            add_unread(capture);
    }
}

static void add_extra(struct capture *capture, uint64_t extra)
{
    uint64_t buffer;
    uint64_t size;
    if (kernels_extra_buffer(extra, &buffer, &size))
        add_segment(capture, buffer, size);
    else
        add_unread(capture);
}

static void add_string(struct capture *capture, uint64_t address, uint64_t count)
{
    size_t limit = smaller(count, CHUNK_SIZE / 2);
    size_t length = peek_string_length(address, limit);
    char first;
    if (length || !limit || read_memory(capture, &first, address, 1))
        add_segment(capture, address, length);
    else
        add_unread(capture);
}

static void add_elements(struct capture *capture, const struct api_type *element, uint64_t address,
                         int64_t tag, uint64_t count)
{
    // The count of a pointer to a pointer is that of the inner one.
    uint64_t length = count == NO_COUNT || element->kind == TYPE_POINTER ? 1 : count;
    uint64_t size = product(length, element->size);
    const char *copy =
        add_padded(capture, address, length == 1 ? element->common_size : size, size);
    for (uint64_t i = 0; copy && element->indirect && i < length; i++)
        walk(capture, element, copy + i * element->size, tag,
             element->kind == TYPE_POINTER ? count : NO_COUNT);
}

// A sibling's value, or the one that it points at. 0 if that cannot be read.
static uint64_t read_sibling(const struct api_field *sibling, const char *record)
{
    uint64_t value = native_load(sibling->type, record + sibling->offset);
    uint64_t target = 0;
    if (sibling->type->kind != TYPE_POINTER)
        return value;
    return peek(&target, value, sibling->type->element->size) ? target : 0;
}

static uint64_t count_of(const struct api_type *type, const struct api_field *field,
                         const char *record)
{
    if (field->count_field < 0)
        return NO_COUNT;
    uint64_t count = read_sibling(&type->fields[field->count_field], record);
    uint64_t less = -field->count_bias;
    return count < less ? 0 : smaller(count - less, UINT32_MAX);
}

static bool has_value(const struct capture *capture, const struct api_type *type,
                      const struct api_field *field, const char *record)
{
    if (capture->moment == CAPTURE_FAILURE)
        return field->flags & FIELD_IN && !field->optional;
    return !field->optional ||
           (field->tag_field >= 0 &&
            field_has_tag(field, (int64_t)read_sibling(&type->fields[field->tag_field], record)));
}

// Whether a success proves a pointer good: the call has read the description of its work, or stored
// the object that it made. Any other is read through the kernel, which only rare calls can afford.
static bool success_proves(const struct api *api, const struct api_field *field)
{
    const struct api_type *target = field->type->element;
    if (!(field->flags & FIELD_OUT))
        return KIND_BIT(api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_NODE));
    return field->count_field < 0 && target &&
           (target->kind == TYPE_HANDLE || target->kind == TYPE_ADDRESS);
}

static void walk_fields(struct capture *capture, const struct api_type *type, const char *record,
                        int64_t inherited_tag)
{
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        if (!field->type->indirect)
            continue;
        int64_t tag = native_tag(type, field, record, inherited_tag);
        if (!field_in_use(field, tag) ||
            (capture->moment == CAPTURE_ENTRY && !(field->flags & FIELD_EXCHANGED)))
            continue;
        const char *at = record + field->offset;
        if (!has_value(capture, type, field, record)) {
            if (native_load(field->type, at))
                add_unread(capture);
            continue;
        }
        bool trusted = capture->trusted;
        capture->trusted = trusted && success_proves(capture->api, field);
        walk(capture, field->type, at, tag, count_of(type, field, record));
        capture->trusted = trusted;
    }
}

static void walk(struct capture *capture, const struct api_type *type, const char *at, int64_t tag,
                 uint64_t count)
{
    if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        walk_fields(capture, type, at, tag);
        return;
    }
    if (type->kind == TYPE_ARRAY) {
        for (size_t offset = 0; offset < type->size; offset += type->element->size)
            walk(capture, type->element, at + offset, tag, NO_COUNT);
        return;
    }
    uint64_t address = native_load(type, at);
    if (!address)
        return;
    if (type->kind == TYPE_STRING)
        add_string(capture, address, count);
    else if (type->kind == TYPE_PARAMETERS)
        add_parameters(capture, address);
    else if (type->kind == TYPE_EXTRA)
        add_extra(capture, address);
    else
        add_elements(capture, type->element, address, tag, count);
}

size_t capture_segments(char *buffer, size_t capacity, const struct api *api,
                        const void *parameters, const struct kernel *kernel,
                        enum capture_moment moment)
{
    if (!api->parameters || !api->parameters->indirect || !parameters)
        return 0;
    bool trusted = moment == CAPTURE_SUCCESS && api->class == CLASS_REPLAYED;
    struct capture capture = {.next = buffer,
                              .end = buffer + capacity,
                              .api = api,
                              .kernel = kernel,
                              .moment = moment,
                              .trusted = trusted};
    walk_fields(&capture, api->parameters, parameters, 0);
    return capture.next - buffer;
}
