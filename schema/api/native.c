#include "schema/api/native.h"

#include <cuda.h>
#include <string.h>

#include "base/numbers.h"

bool read_directly(void *to, uint64_t from, size_t size)
{
    memcpy(to, (const void *)from, size);
    return true;
}

uint64_t native_load(const struct api_type *type, const void *at)
{
    uint64_t value = 0;
    size_t size = smaller(type->size, sizeof value);
    // With a constant size this is one instruction, and the tracer comes here for every call.
    if (size == sizeof value)
        memcpy(&value, at, sizeof value);
    else
        memcpy(&value, at, size);
    if ((type->kind == TYPE_SIGNED || type->kind == TYPE_ENUM) && size < sizeof value) {
        uint64_t sign = (uint64_t)1 << (8 * size - 1);
        value = (value ^ sign) - sign;
    }
    return value;
}

void native_store(const struct api_type *type, void *at, uint64_t value)
{
    memcpy(at, &value, smaller(type->size, sizeof value));
}

int64_t native_tag(const struct api_type *type, const struct api_field *field, const void *record,
                   int64_t inherited)
{
    if (field->tag_field < 0)
        return inherited;
    const struct api_field *tag = &type->fields[field->tag_field];
    return (int64_t)native_load(tag->type, (const char *)record + tag->offset);
}

bool field_has_tag(const struct api_field *field, int64_t tag)
{
    for (uint8_t i = 0; i < field->when_count; i++) {
        if (field->when[i] == tag)
            return true;
    }
    return false;
}

bool field_in_use(const struct api_field *field, int64_t tag)
{
    return !field->when_count || field->optional || field_has_tag(field, tag);
}

static bool read_role(const struct api *api, const struct api_role *role, const void *parameters,
                      memory_reader *read, uint64_t *value)
{
    char copies[2][512];
    const struct api_type *type = api->parameters;
    const char *at = parameters;
    int64_t tag = 0;
    for (uint8_t i = 0; i < role->depth; i++) {
        const struct api_field *field = &type->fields[role->steps[i]];
        tag = native_tag(type, field, at, tag);
        if (!field_in_use(field, tag))
            return false;
        at += field->offset;
        type = field->type;
        if (type->kind != TYPE_POINTER || field->count_field >= 0)
            continue;
        uint64_t address = native_load(type, at);
        type = type->element;
        at = copies[i % 2];
        if (!address || type->size > sizeof copies[0] || !read(copies[i % 2], address, type->size))
            return false;
    }
    *value = role->depth ? native_load(type, at) : role->constant;
    return true;
}

void roles_from_native(struct roles *roles, const struct api *api, const void *parameters,
                       memory_reader *read)
{
    memset(roles, 0, sizeof *roles);
    for (size_t i = 0; i < api->role_count; i++) {
        uint64_t value;
        if (read_role(api, &api->roles[i], parameters, read, &value))
            roles_offer(roles, &api->roles[i], value);
    }
}

uint64_t native_role(const struct api *api, enum role role, const void *parameters,
                     memory_reader *read)
{
    for (size_t i = 0; i < api->role_count; i++) {
        uint64_t value;
        if (api->roles[i].role == role &&
            read_role(api, &api->roles[i], parameters, read, &value) && value)
            return value;
    }
    return 0;
}

void roles_offer(struct roles *roles, const struct api_role *role, uint64_t value)
{
    if (roles->path[role->role] && (roles->value[role->role] || !value))
        return;
    roles->path[role->role] = role->path;
    roles->value[role->role] = value;
}

uint64_t roles_get(const struct roles *roles, enum role role, uint64_t otherwise)
{
    return roles->path[role] ? roles->value[role] : otherwise;
}

uint64_t roles_allocated_size(const struct roles *roles)
{
    // A pitched allocation that failed has no pitch.
    uint64_t row = roles_get(roles, ROLE_SIZE, roles->value[ROLE_WIDTH]);
    return product(row, product(roles_get(roles, ROLE_HEIGHT, 1), roles_get(roles, ROLE_DEPTH, 1)));
}

uint64_t api_stream(const struct api *api, uint64_t stream)
{
    return !stream && api->flags & API_PER_THREAD ? (uintptr_t)CU_STREAM_PER_THREAD : stream;
}
