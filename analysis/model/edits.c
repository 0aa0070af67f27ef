#include "analysis/model/edits.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

static _Noreturn void refuse(const char *edit, const char *reason)
{
    die(STATUS_BAD_INPUT, "--set %s: %s", edit, reason);
}

// The caller frees the result.
static char *trimmed(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return format_string("%.*s", (int)length, text);
}

// A number or an enumerator in any letter case, as a trace would hold it.
static cJSON *respell_integer(const char *text, const struct api_type *type)
{
    for (uint32_t i = 0; type && type->kind == TYPE_ENUM && i < type->count; i++) {
        if (strcasecmp(type->enumerators[i].name, text) == 0)
            return cJSON_CreateString(type->enumerators[i].name);
    }
    cJSON *string = cJSON_CreateString(strcasecmp(text, "NULL") == 0 ? "0" : text);
    for (char *letter = string->valuestring; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return string;
}

static uint64_t parse_integer(const char *edit, const char *text, const struct api_type *type,
                              size_t size)
{
    uint64_t number;
    cJSON *string = respell_integer(text, type);
    bool valid = value_scalar(string, type, &number);
    cJSON_Delete(string);
    if (!valid)
        refuse(edit, type && type->kind == TYPE_ENUM
                         ? "the value is not a number or a name of this argument's enum"
                         : "the value is not a decimal or 0x number");
    uint64_t high = size < sizeof number ? number >> (8 * size - 1) : 0;
    bool fits = high <= 1 || (text[0] == '-' && high == UINT64_MAX >> (8 * size - 1));
    if (!fits)
        refuse(edit, "the value is too large for this argument");
    return number;
}

// A kernel parameter has no type, so the spelling of the value tells how to store it.
static cJSON *parse_parameter(const char *edit, const char *text, size_t size)
{
    char *end;
    double real = strtod(text, &end);
    if (!size || size > sizeof(uint64_t))
        refuse(edit, "only a kernel parameter of 1 to 8 bytes can be set");
    if (!strchr(text, '.') || *end)
        return value_from_bytes(&(uint64_t){parse_integer(edit, text, NULL, size)}, size);
    if (size != sizeof(float) && size != sizeof(double))
        refuse(edit, "a fraction needs a kernel parameter of 4 or 8 bytes");
    return size == sizeof(float) ? value_from_bytes(&(float){(float)real}, size)
                                 : value_from_bytes(&real, size);
}

static cJSON *parse_value(const char *edit, const char *text, const struct api_type *type,
                          const cJSON *old)
{
    char *end;
    if (type->kind == TYPE_PARAMETERS && cJSON_IsString(old))
        return parse_parameter(edit, text, value_byte_count(old));
    if (type->kind == TYPE_STRING)
        return value_from_text(text);
    if (cJSON_IsObject(old) || cJSON_IsArray(old))
        refuse(edit, "this argument has parts. Name one, as in pCopy.dstHeight or kernelParams.0");
    if (type->kind == TYPE_FLOAT) {
        double real = strtod(text, &end);
        if (*end || end == text)
            refuse(edit, "the value is not a number");
        return cJSON_CreateNumber(real);
    }
    if (type->kind > TYPE_HANDLE)
        refuse(edit, "this argument cannot be set");
    return value_from_scalar(type, parse_integer(edit, text, type, type->size));
}

static _Noreturn void refuse_name(const char *edit, const struct call *call, const cJSON *arguments)
{
    struct text names = {0};
    for (const cJSON *member = arguments->child; member; member = member->next)
        text_add(&names, "%s%s", names.length ? ", " : "", member->string);
    die(STATUS_BAD_INPUT, "--set %s: call %" PRId64 ", %s, has no such argument. It has: %s", edit,
        call->id, call->api->name, names.length ? names.data : "none");
}

static bool is_output(const struct api *api, const char *path)
{
    for (uint32_t i = 0; i < api->parameters->count; i++) {
        const struct api_field *field = &api->parameters->fields[i];
        if (strlen(field->name) == strcspn(path, ".") &&
            strncmp(field->name, path, strlen(field->name)) == 0)
            return !(field->flags & FIELD_IN);
    }
    return false;
}

// The path with each name as the arguments spell it, and no spaces. The caller frees it.
static char *respell_path(const char *typed, const cJSON *value)
{
    struct text path = {0};
    for (const char *dot = ""; *typed != '='; dot = ".") {
        size_t length = strcspn(++typed, ".=");
        char *name = trimmed(typed, length);
        const cJSON *exact = value_at(value, name);
        value = exact ? exact : cJSON_GetObjectItem(value, name);
        text_add(&path, "%s%s", dot, *name && value && value->string ? value->string : name);
        free(name);
        typed += length;
    }
    return path.data;
}

static void apply(const char *edit, const struct call *call, cJSON *arguments)
{
    char *path = respell_path(strchr(edit, '.'), arguments);
    const char *value = strchr(edit, '=') + 1;
    char *text = trimmed(value, strlen(value));
    const struct api_type *type = *path ? value_type_at(call->api, path) : NULL;
    cJSON *old = value_at(arguments, path);
    if (!type || !old)
        refuse_name(edit, call, arguments);
    if (is_output(call->api, path))
        refuse(edit, "this argument is an output of the call");
    if (call->api->class != CLASS_REPLAYED && call->api->class != CLASS_QUERY &&
        !(call->code && call->api->invoke && call->api->domain == DOMAIN_DRIVER))
        refuse(edit, "a replay does not issue this call");
    value_replace(arguments, path, parse_value(edit, text, type, old));
    free(text);
    free(path);
}

cJSON *edits_open(struct edits *edits, struct trace *trace, const struct call *call)
{
    cJSON *arguments = map_get_pointer(&edits->arguments, call->id);
    if (!arguments) {
        arguments = cJSON_Duplicate(trace_arguments(trace, call), true);
        map_set_pointer(&edits->arguments, call->id, arguments);
    }
    return arguments;
}

struct call edits_add(struct edits *edits, struct trace *trace, const char *edit)
{
    char *end;
    int64_t id = strtoll(edit, &end, 10);
    struct call call;
    if (end == edit || end[strspn(end, " \t")] != '.' || !strchr(end, '='))
        refuse(edit, "write it as CALL.ARGUMENT=VALUE, as in 16.ByteCount=4");
    if (!trace_call(trace, id, &call))
        refuse(edit, "the trace has no such call. 'cutrace dump' lists them");
    apply(edit, &call, edits_open(edits, trace, &call));
    return call;
}

static void delete_arguments(void *arguments)
{
    cJSON_Delete(arguments);
}

void edits_free(struct edits *edits)
{
    map_free(&edits->arguments, delete_arguments);
}

const cJSON *edits_find(const struct edits *edits, int64_t call)
{
    return edits ? map_get_pointer(&edits->arguments, call) : NULL;
}
