#include "schema/api/ordinals.h"

#include <cuda.h>

bool ordinals_in_field(const struct api_type *type, const struct api_field *field,
                       const cJSON *object)
{
    if (!(field->flags & FIELD_DEVICE))
        return false;
    if (field->tag_field < 0)
        return true;
    // The runtime numbers its types of location as the driver does.
    const struct api_field *tag = &type->fields[field->tag_field];
    uint64_t location;
    return value_scalar(value_at(object, tag->name), tag->type, &location) &&
           location == CU_MEM_LOCATION_TYPE_DEVICE;
}

static uint64_t named_in(const struct api_type *type, const cJSON *value, bool is_ordinal)
{
    uint64_t devices = 0;
    uint64_t ordinal;
    if (is_ordinal && value_scalar(value, NULL, &ordinal))
        return device_bit((int64_t)ordinal);
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        devices |= named_in(type, item, is_ordinal);
    type = api_innermost(type);
    for (uint32_t i = 0; cJSON_IsObject(value) && type->fields && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        if (field->flags & FIELD_IN)
            devices |= named_in(field->type, value_at(value, field->name),
                                ordinals_in_field(type, field, value));
    }
    return devices;
}

uint64_t ordinals_named(const struct api *api, const cJSON *arguments)
{
    return api->flags & API_NAMES_DEVICE ? named_in(api->parameters, arguments, false) : 0;
}

static void remove_elements(const struct api_type *type, cJSON *list, uint64_t devices)
{
    for (cJSON *item = list->child, *next; item; item = next) {
        next = item->next;
        if (named_in(type, item, false) & devices)
            cJSON_Delete(cJSON_DetachItemViaPointer(list, item));
    }
}

static void remove_in(const struct api_type *type, cJSON *object, uint64_t devices)
{
    for (uint32_t i = 0; cJSON_IsObject(object) && type->fields && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        cJSON *member = value_at(object, field->name);
        if (!(field->flags & FIELD_PER_DEVICE) || !cJSON_IsArray(member)) {
            remove_in(api_innermost(field->type), member, devices);
            continue;
        }
        const char *count = type->fields[field->count_field].name;
        remove_elements(field->type, member, devices);
        if (value_at(object, count))
            value_replace(object, count, value_from_signed(cJSON_GetArraySize(member)));
    }
}

void ordinals_remove(const struct api *api, cJSON *arguments, uint64_t devices)
{
    if (api->flags & API_NAMES_DEVICE)
        remove_in(api->parameters, arguments, devices);
}
