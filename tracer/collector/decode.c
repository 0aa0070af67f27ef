#include "tracer/collector/decode.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/protocol.h"

static cJSON *decode(struct bytes *segments, const struct api_type *type, const char *at,
                     int64_t tag, bool counted);

// Returns false for a segment that is unread or missing.
static bool take_segment(struct bytes *segments, struct bytes *segment)
{
    uint32_t length;
    if (segments->size < sizeof length)
        return false;
    memcpy(&length, segments->data, sizeof length);
    segments->data += sizeof length;
    segments->size -= sizeof length;
    if (length > segments->size)
        return false;
    *segment = (struct bytes){segments->data, length};
    segments->data += length;
    segments->size -= length;
    return true;
}

static cJSON *decode_float(const struct api_type *type, const char *at)
{
    float narrow = 0;
    double wide = 0;
    memcpy(type->size == sizeof narrow ? (void *)&narrow : (void *)&wide, at, type->size);
    return value_from_real(type->size == sizeof narrow ? narrow : wide);
}

static cJSON *decode_elements(struct bytes *segments, const struct api_type *element,
                              struct bytes bytes, int64_t tag)
{
    cJSON *array = cJSON_CreateArray();
    for (size_t offset = 0; offset + element->size <= bytes.size; offset += element->size)
        cJSON_AddItemToArray(array, decode(segments, element, bytes.data + offset, tag, false));
    return array;
}

static cJSON *decode_parameters(struct bytes *segments, struct bytes first)
{
    uint32_t count = 0;
    memcpy(&count, first.data, smaller(first.size, sizeof count));
    cJSON *array = cJSON_CreateArray();
    for (uint32_t i = 0; i < count && segments->size >= sizeof count; i++) {
        struct bytes parameter;
        cJSON_AddItemToArray(array, take_segment(segments, &parameter)
                                        ? value_from_bytes(parameter.data, parameter.size)
                                        : cJSON_CreateString(VALUE_UNREAD));
    }
    return array;
}

static cJSON *decode_string(struct bytes bytes)
{
    char *text = memcpy(allocate(bytes.size + 1), bytes.data, bytes.size);
    cJSON *value = value_from_text(text);
    free(text);
    return value;
}

static cJSON *decode_target(struct bytes *segments, const struct api_type *type, int64_t tag,
                            bool counted)
{
    struct bytes target;
    if (!take_segment(segments, &target))
        return cJSON_CreateString(VALUE_UNREAD);
    if (type->kind == TYPE_STRING)
        return decode_string(target);
    if (type->kind == TYPE_EXTRA)
        return value_from_bytes(target.data, target.size);
    if (type->kind == TYPE_PARAMETERS)
        return decode_parameters(segments, target);
    if (counted && type->element->kind != TYPE_POINTER)
        return decode_elements(segments, type->element, target, tag);
    if (target.size != type->element->size)
        return cJSON_CreateString(VALUE_UNREAD);
    return decode(segments, type->element, target.data, tag, counted);
}

static bool is_zero(const char *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static cJSON *decode_fields(struct bytes *segments, const struct api_type *type, const char *record,
                            int64_t inherited_tag)
{
    cJSON *object = cJSON_CreateObject();
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        const char *at = record + field->offset;
        int64_t tag = native_tag(type, field, record, inherited_tag);
        if (field->offset < type->common_size && field_in_use(field, tag) &&
            !(field->flags & FIELD_RESERVED && is_zero(at, field->type->size)))
            value_add(object, field->name,
                      decode(segments, field->type, at, tag, field->count_field >= 0));
    }
    if (object->child || type->kind != TYPE_UNION)
        return object;
    cJSON_Delete(object);
    return value_from_bytes(record, type->size);
}

static cJSON *decode(struct bytes *segments, const struct api_type *type, const char *at,
                     int64_t tag, bool counted)
{
    switch (type->kind) {
    case TYPE_FLOAT:
        return decode_float(type, at);
    case TYPE_BYTES:
        return value_from_bytes(at, type->size);
    case TYPE_ARRAY:
        return decode_elements(segments, type->element, (struct bytes){at, type->size}, tag);
    case TYPE_STRUCT:
    case TYPE_UNION:
        return decode_fields(segments, type, at, tag);
    case TYPE_STRING:
    case TYPE_POINTER:
    case TYPE_PARAMETERS:
    case TYPE_EXTRA:
        return native_load(type, at) ? decode_target(segments, type, tag, counted)
                                     : cJSON_CreateNull();
    default:
        return value_from_scalar(type, native_load(type, at));
    }
}

cJSON *decode_arguments(const struct api *api, struct bytes entry, struct bytes segments)
{
    const struct api_type *type = api->parameters;
    if (!type || entry.size < type->size)
        return cJSON_CreateObject();
    cJSON *arguments = decode(&segments, type, entry.data, 0, false);
    struct bytes inputs = {entry.data + type->size, entry.size - type->size};
    for (uint32_t i = 0; i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        if (!(field->flags & FIELD_EXCHANGED))
            continue;
        cJSON *output = cJSON_DetachItemFromObjectCaseSensitive(arguments, field->name);
        value_add(arguments, field->name,
                  decode(&inputs, field->type, entry.data + field->offset, 0, false));
        value_add(arguments, "previous", output);
    }
    return arguments;
}
