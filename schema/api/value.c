#include "schema/api/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "schema/api/transfer.h"

#define EXACT_IN_DOUBLE ((uint64_t)1 << 53)

// cJSON prints numbers with 15 digits, which would round some. Raw items print as they are.
static cJSON *from_integer(uint64_t magnitude, bool negative)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%s%" PRIu64, negative ? "-" : "", magnitude);
    return magnitude > EXACT_IN_DOUBLE ? cJSON_CreateString(digits) : cJSON_CreateRaw(digits);
}

cJSON *value_from_unsigned(uint64_t number)
{
    return from_integer(number, false);
}

cJSON *value_from_signed(int64_t number)
{
    return from_integer(number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0);
}

cJSON *value_from_real(double number)
{
    if (isfinite(number))
        return cJSON_CreateNumber(number);
    return cJSON_CreateString(isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
}

cJSON *value_from_address(uint64_t address)
{
    char digits[24];
    snprintf(digits, sizeof digits, "0x%" PRIx64, address);
    return cJSON_CreateString(digits);
}

cJSON *value_from_bytes(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = allocate(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = ((const unsigned char *)bytes)[i];
        hex[2 * i] = digits[byte >> 4];
        hex[2 * i + 1] = digits[byte & 15];
    }
    cJSON *value = cJSON_CreateString(hex);
    free(hex);
    return value;
}

cJSON *value_from_text(const char *text)
{
    if (!text)
        return cJSON_CreateNull();
    cJSON *value = cJSON_CreateString(text);
    for (char *at = value->valuestring; *at; at += utf8_length(at)) {
        if (!utf8_length(at))
            *at = '?';
    }
    return value;
}

cJSON *value_from_scalar(const struct api_type *type, uint64_t value)
{
    const char *name = type->kind == TYPE_ENUM ? api_enumerator_name(type, (int64_t)value) : NULL;
    if (name)
        return cJSON_CreateString(name);
    if (type->kind == TYPE_SIGNED || type->kind == TYPE_ENUM)
        return value_from_signed((int64_t)value);
    return type->kind == TYPE_UNSIGNED ? value_from_unsigned(value) : value_from_address(value);
}

void value_add(cJSON *object, const char *name, cJSON *value)
{
    cJSON_AddItemToObjectCS(object, name, value);
}

static void tidy(cJSON *value)
{
    double magnitude = value->valuedouble < 0 ? -value->valuedouble : value->valuedouble;
    if (cJSON_IsNumber(value) && magnitude >= 1e15 && magnitude <= (double)EXACT_IN_DOUBLE) {
        value->type = cJSON_Raw;
        value->valuestring = format_string("%" PRId64, (int64_t)value->valuedouble);
    }
    for (cJSON *child = value->child; child; child = child->next)
        tidy(child);
}

cJSON *value_parse(const char *json)
{
    for (const char *at = json; *at;) {
        size_t length = (unsigned char)*at < 0x80 ? 1 : utf8_length(at);
        if (!length)
            return NULL;
        at += length;
    }
    cJSON *value = cJSON_Parse(json);
    if (value)
        tidy(value);
    return value;
}

bool value_scalar(const cJSON *value, const struct api_type *type, uint64_t *result)
{
    *result = 0;
    if (cJSON_IsNumber(value)) {
        bool exact = value->valuedouble >= -(double)EXACT_IN_DOUBLE &&
                     value->valuedouble <= (double)EXACT_IN_DOUBLE;
        *result = exact ? (uint64_t)(int64_t)value->valuedouble : 0;
        return exact;
    }
    if (!cJSON_IsString(value) && !cJSON_IsRaw(value))
        return false;
    const char *text = value->valuestring;
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return type && type->kind == TYPE_ENUM &&
               api_enumerator_value(type, text, (int64_t *)result);
    char *end;
    errno = 0;
    *result = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    return !*end && !errno;
}

double value_real(const cJSON *value)
{
    return cJSON_IsString(value) ? strtod(value->valuestring, NULL) : value->valuedouble;
}

size_t value_byte_count(const cJSON *value)
{
    return cJSON_IsString(value) ? strlen(value->valuestring) / 2 : 0;
}

static unsigned hex_digit(char digit)
{
    return ((unsigned)digit & 15) + (digit > '9' ? 9 : 0);
}

void value_read_bytes(const cJSON *value, void *bytes, size_t size)
{
    size_t count = smaller(value_byte_count(value), size);
    for (size_t i = 0; i < count; i++) {
        const char *pair = value->valuestring + 2 * i;
        ((unsigned char *)bytes)[i] = hex_digit(pair[0]) << 4 | hex_digit(pair[1]);
    }
    memset((char *)bytes + count, 0, size - count);
}

uint64_t *value_words(const cJSON *value, size_t *byte_count)
{
    *byte_count = value_byte_count(value);
    uint64_t *words = allocate(*byte_count + sizeof *words);
    value_read_bytes(value, words, *byte_count);
    return words;
}

bool value_is_unread(const cJSON *value)
{
    return cJSON_IsString(value) && strcmp(value->valuestring, VALUE_UNREAD) == 0;
}

static bool names_match(const char *name, const char *step, size_t length)
{
    return name && strncmp(name, step, length) == 0 && !name[length];
}

static const char *next_step(const char *path)
{
    path += strcspn(path, ".");
    return *path ? path + 1 : path;
}

cJSON *value_append_object(cJSON *list)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(list, object);
    return object;
}

cJSON *value_at(const cJSON *value, const char *path)
{
    for (; value && path && *path; path = next_step(path)) {
        if (cJSON_IsArray(value) && isdigit((unsigned char)*path)) {
            value = cJSON_GetArrayItem(value, (int)smaller(strtoull(path, NULL, 10), INT32_MAX));
            continue;
        }
        size_t length = strcspn(path, ".");
        value = value->child;
        while (value && !names_match(value->string, path, length))
            value = value->next;
    }
    return path ? (cJSON *)value : NULL;
}

uint64_t value_number_at(const cJSON *value, const char *path)
{
    uint64_t number;
    return value_scalar(value_at(value, path), NULL, &number) ? number : 0;
}

const char *value_text_at(const cJSON *value, const char *path)
{
    const char *text = cJSON_GetStringValue(value_at(value, path));
    return text ? text : "";
}

cJSON *value_parent(const cJSON *value, const char *path)
{
    const char *last_dot = strrchr(path, '.');
    char *shorter = format_string("%.*s", last_dot ? (int)(last_dot - path) : 0, path);
    cJSON *parent = value_at(value, shorter);
    free(shorter);
    return parent;
}

void value_replace(cJSON *value, const char *path, cJSON *replacement)
{
    cJSON *old = value_at(value, path);
    if (!(replacement->type & cJSON_StringIsConst))
        free(replacement->string);
    replacement->type &= ~cJSON_StringIsConst;
    replacement->string = old->string ? duplicate(old->string) : NULL;
    cJSON_ReplaceItemViaPointer(value_parent(value, path), old, replacement);
}

static const struct api_field *find_field(const struct api_type *type, const char *name,
                                          size_t length)
{
    for (uint32_t i = 0; type->fields && i < type->count; i++) {
        if (names_match(type->fields[i].name, name, length))
            return &type->fields[i];
    }
    return NULL;
}

const struct api_type *value_type_at(const struct api *api, const char *path)
{
    const struct api_type *type = api->parameters;
    for (; type && *path; path = next_step(path)) {
        if (isdigit((unsigned char)*path))
            continue;
        const struct api_field *field = find_field(type, path, strcspn(path, "."));
        type = field ? api_innermost(field->type) : NULL;
    }
    return type;
}

void roles_from_value(struct roles *roles, const struct api *api, const cJSON *arguments)
{
    memset(roles, 0, sizeof *roles);
    for (size_t i = 0; i < api->role_count; i++) {
        const struct api_role *role = &api->roles[i];
        const cJSON *value = role->depth ? value_at(arguments, role->path) : NULL;
        uint64_t number = role->constant;
        if (role->depth && (!value || cJSON_IsNull(value) || value_is_unread(value)))
            continue;
        // A name, a list or a buffer has a role too, but no number.
        if (value && !value_scalar(value, NULL, &number) &&
            !value_scalar(value, value_type_at(api, role->path), &number))
            number = 0;
        roles_offer(roles, role, number);
    }
}

bool transfer_from_value(struct transfer *transfer, const struct api *api, const cJSON *arguments)
{
    if (api->kind != KIND_COPY && api->kind != KIND_MEMSET)
        return false;
    struct roles roles;
    roles_from_value(&roles, api, arguments);
    return transfer_describe(transfer, &roles);
}

bool transfer_as_made(struct transfer *transfer, const struct api *api, const cJSON *arguments)
{
    return !(api->flags & API_COLLECTIVE) &&
           transfer_from_value(transfer, api->base ? api->base : api, arguments);
}

struct walk {
    reference_visitor *visit;
    void *context;
};

static void walk_value(const struct walk *walk, const struct api_type *type, const cJSON *value,
                       struct reference reference)
{
    type = api_innermost(type);
    if (cJSON_IsArray(value)) {
        for (const cJSON *item = value->child; item; item = item->next)
            walk_value(walk, type, item, reference);
    } else if (cJSON_IsObject(value)) {
        for (const cJSON *member = value->child; member; member = member->next) {
            const struct api_field *field =
                find_field(type, member->string, strlen(member->string));
            if (!field)
                continue;
            struct reference inner = {.direction = reference.direction, .name = field->name};
            if (field->flags & FIELD_OUT)
                inner.direction = field->flags & (FIELD_IN | FIELD_OUT);
            walk_value(walk, field->type, member, inner);
        }
    } else if ((type->kind == TYPE_HANDLE || type->kind == TYPE_ADDRESS) &&
               value_scalar(value, NULL, &reference.value)) {
        reference.handle = type->handle;
        walk->visit(&reference, walk->context);
    }
}

void value_each_reference(const struct api *api, const cJSON *arguments, reference_visitor *visit,
                          void *context)
{
    if (api->parameters)
        walk_value(&(struct walk){visit, context}, api->parameters, arguments,
                   (struct reference){.direction = FIELD_IN, .name = ""});
}
