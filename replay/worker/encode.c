#include "replay/worker/encode.h"

#include <cuda.h>
#include <string.h>

#include "base/numbers.h"

enum { ALIGNMENT = 128 }; // of a tensor map
#define BUFFER (64 * KIB)
#define LARGEST_BUFFER (64 * MIB)

struct encoding {
    struct encoder *encoder;
    const struct translator *translator;
    bool is_ordinal; // the numbers of the current field are those of devices
};

static void encode(const struct encoding *encoding, const struct api_type *type, const cJSON *value,
                   char *at, uint64_t count);

static void *take(struct encoder *encoder, uint64_t size)
{
    size = round_up(larger(smaller(size, LARGEST_BUFFER), 1), ALIGNMENT);
    if (encoder->used + size > encoder->capacity) {
        encoder->capacity = larger(size, BUFFER);
        encoder->used = 0;
        char *buffer = aligned_alloc(ALIGNMENT, encoder->capacity);
        if (!buffer)
            die(STATUS_CANNOT, "out of memory");
        PUSH(&encoder->buffers, buffer);
    }
    char *memory = encoder->buffers.items[encoder->buffers.count - 1] + encoder->used;
    encoder->used += size;
    return memset(memory, 0, size);
}

void encoder_reset(struct encoder *encoder)
{
    // The last buffer stays, so that a loop of calls allocates nothing.
    for (size_t i = 0; i + 1 < encoder->buffers.count; i++)
        free(encoder->buffers.items[i]);
    if (encoder->buffers.count > 1) {
        encoder->buffers.items[0] = encoder->buffers.items[encoder->buffers.count - 1];
        encoder->buffers.count = 1;
    }
    encoder->used = 0;
}

void encoder_free(struct encoder *encoder)
{
    EACH (buffer, &encoder->buffers)
        free(*buffer);
    free(encoder->buffers.items);
}

// Members are nearly always in the order of the fields, so the search starts after the last one
// found.
static const cJSON *find_member(const cJSON *object, const cJSON **next, const char *name)
{
    const cJSON *member = *next && (*next)->string && strcmp((*next)->string, name) == 0
                              ? *next
                              : value_at(object, name);
    *next = member ? member->next : *next;
    return member;
}

static uint64_t count_of(const struct api_type *type, const struct api_field *field,
                         const cJSON *object)
{
    return field->count_field < 0 ? 1
                                  : value_number_at(object, type->fields[field->count_field].name);
}

static void *encode_parameter(const struct encoding *encoding, const cJSON *value)
{
    size_t size = smaller(value_byte_count(value), LARGEST_BUFFER);
    void *bytes = take(encoding->encoder, size);
    value_read_bytes(value, bytes, size);
    encoding->translator->parameter(encoding->translator->context, bytes, size);
    return bytes;
}

static void *encode_parameters(const struct encoding *encoding, const cJSON *list)
{
    size_t count = smaller(cJSON_GetArraySize(list), LARGEST_BUFFER / sizeof(void *));
    void **pointers = take(encoding->encoder, count * sizeof(void *));
    const cJSON *item = list->child;
    for (size_t i = 0; i < count; i++, item = item->next)
        pointers[i] = encode_parameter(encoding, item);
    return pointers;
}

static void *encode_extra(const struct encoding *encoding, const cJSON *buffer)
{
    size_t *size = take(encoding->encoder, sizeof *size);
    *size = value_byte_count(buffer);
    void *list[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, encode_parameter(encoding, buffer),
                    CU_LAUNCH_PARAM_BUFFER_SIZE, size, CU_LAUNCH_PARAM_END};
    return memcpy(take(encoding->encoder, sizeof list), list, sizeof list);
}

static void encode_elements(const struct encoding *encoding, const struct api_type *element,
                            const cJSON *list, char *at, uint64_t size)
{
    uint64_t offset = 0;
    for (const cJSON *item = list->child; item && offset + element->size <= size;
         item = item->next, offset += element->size)
        encode(encoding, element, item, at + offset, 1);
}

static void *encode_target(const struct encoding *encoding, const struct api_type *type,
                           const cJSON *value, uint64_t count)
{
    if (type->kind == TYPE_PARAMETERS)
        return encode_parameters(encoding, value);
    if (type->kind == TYPE_EXTRA)
        return encode_extra(encoding, value);
    if (type->kind == TYPE_STRING)
        return cJSON_IsString(value) ? value->valuestring : "";
    const struct api_type *element = type->element;
    bool list = cJSON_IsArray(value) && element->kind != TYPE_POINTER;
    uint64_t size =
        smaller(product(larger(count, list ? cJSON_GetArraySize(value) : 1), element->size),
                LARGEST_BUFFER);
    char *target = take(encoding->encoder, size);
    if (list)
        encode_elements(encoding, element, value, target, size);
    else if (!value_is_unread(value))
        encode(encoding, element, value, target, count);
    return target;
}

static void encode_fields(const struct encoding *encoding, const struct api_type *type,
                          const cJSON *object, char *record)
{
    const cJSON *next = object->child;
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        const cJSON *member = find_member(object, &next, field->name);
        const struct api_type *kind = field->type;
        if (!member || cJSON_IsNull(member))
            continue;
        struct encoding inner = *encoding;
        inner.is_ordinal = ordinals_in_field(type, field, object);
        if (field->flags & FIELD_IN)
            encode(&inner, kind, member, record + field->offset, count_of(type, field, object));
        else if (kind->kind == TYPE_POINTER || kind->kind == TYPE_STRING)
            native_store(kind, record + field->offset,
                         (uintptr_t)take(encoding->encoder,
                                         product(larger(count_of(type, field, object), 1),
                                                 kind->element ? kind->element->size : 1)));
    }
}

static uint64_t encode_scalar(const struct encoding *encoding, const struct api_type *type,
                              const cJSON *value)
{
    const struct translator *translator = encoding->translator;
    uint64_t number;
    if (!value_scalar(value, type, &number))
        encoding->encoder->unreadable = type;
    if (encoding->is_ordinal && translator->devices)
        return device_here(translator->devices, (int64_t)number);
    if (type->kind == TYPE_ADDRESS)
        return translator->address(translator->context, number);
    if (type->kind == TYPE_HANDLE)
        return translator->handle(translator->context, type->handle, number);
    return type->kind == TYPE_CALLBACK && number ? (uintptr_t)translator->callback : number;
}

static void encode_float(const struct api_type *type, const cJSON *value, char *at)
{
    double wide = value_real(value);
    float narrow = (float)wide;
    memcpy(at, type->size == sizeof wide ? (void *)&wide : (void *)&narrow, type->size);
}

static void encode(const struct encoding *encoding, const struct api_type *type, const cJSON *value,
                   char *at, uint64_t count)
{
    if (type->kind == TYPE_FLOAT)
        encode_float(type, value, at);
    else if (type->kind <= TYPE_CALLBACK)
        native_store(type, at, encode_scalar(encoding, type, value));
    else if (type->kind == TYPE_ARRAY)
        encode_elements(encoding, type->element, value, at, type->size);
    else if (type->fields && cJSON_IsObject(value))
        encode_fields(encoding, type, value, at);
    else if (type->kind == TYPE_BYTES || type->fields)
        value_read_bytes(value, at, type->size);
    else if (!cJSON_IsNull(value))
        native_store(type, at, (uintptr_t)encode_target(encoding, type, value, count));
}

void *encode_call(struct encoder *encoder, const struct translator *translator,
                  const struct api *api, const cJSON *arguments)
{
    char *parameters = take(encoder, api->parameters ? api->parameters->size : 0);
    if (api->parameters)
        encode_fields(&(struct encoding){.encoder = encoder, .translator = translator},
                      api->parameters, arguments, parameters);
    return parameters;
}

static void bind_value(const struct translator *translator, const struct api_type *type,
                       const cJSON *value, const char *at);

static void bind_fields(const struct translator *translator, const struct api_type *type,
                        const cJSON *object, const char *record, bool outputs_only)
{
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        if (outputs_only && !(field->flags & FIELD_OUT))
            continue;
        const cJSON *member = value_at(object, field->name);
        // The driver may have filled in fewer elements than it did in the recording.
        if (member && field->count_field >= 0 &&
            type->fields[field->count_field].type->kind == TYPE_POINTER) {
            const struct api_field *counter = &type->fields[field->count_field];
            const void *count = (const void *)native_load(counter->type, record + counter->offset);
            if (!count ||
                native_load(counter->type->element, count) < (uint64_t)cJSON_GetArraySize(member))
                continue;
        }
        if (member)
            bind_value(translator, field->type, member, record + field->offset);
    }
}

static void bind_value(const struct translator *translator, const struct api_type *type,
                       const cJSON *value, const char *at)
{
    uint64_t recorded;
    const char *target = type->kind == TYPE_POINTER ? (const char *)native_load(type, at) : NULL;
    if (type->kind == TYPE_HANDLE && value_scalar(value, NULL, &recorded)) {
        translator->bind(translator->context, type->handle, recorded, native_load(type, at));
    } else if (type->fields && cJSON_IsObject(value)) {
        bind_fields(translator, type, value, at, false);
    } else if (target && cJSON_IsArray(value) && type->element->kind != TYPE_POINTER) {
        for (const cJSON *item = value->child; item;
             item = item->next, target += type->element->size)
            bind_value(translator, type->element, item, target);
    } else if (target) {
        bind_value(translator, type->element, value, target);
    }
}

void encode_bind_outputs(const struct translator *translator, const struct api *api,
                         const cJSON *arguments, const void *parameters)
{
    if (api->parameters)
        bind_fields(translator, api->parameters, arguments, parameters, true);
}
