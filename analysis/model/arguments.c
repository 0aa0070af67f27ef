#include "analysis/model/arguments.h"

#include <string.h>

#include "analysis/model/limits.h"
#include "base/numbers.h"

// On each side of a call: the successful ones that count as near, and all that are read to find
// them.
enum { NEIGHBOURS = 32, CALLS_SEARCHED = 10000 };

struct listing {
    struct trace *trace;
    argument_list arguments;
};

static void add_members(struct listing *listing, const struct api_type *type, const cJSON *object,
                        const char *prefix);

// Takes over the path.
static void add_value(struct listing *listing, struct argument argument)
{
    const struct api_type *type = argument.type;
    bool is_list = cJSON_IsArray(argument.value) && type->element;
    if (type->kind == TYPE_POINTER && type->element && !is_list && !cJSON_IsNull(argument.value) &&
        !value_is_unread(argument.value)) {
        argument.type = type->element;
        add_value(listing, argument);
        return;
    }
    if (cJSON_IsObject(argument.value) && type->fields) {
        char *prefix = format_string("%s.", argument.path);
        add_members(listing, type, argument.value, prefix);
        free(prefix);
        free(argument.path);
        return;
    }
    PUSH(&listing->arguments, argument);
    int index = 0;
    for (const cJSON *item = is_list ? argument.value->child : NULL; item; item = item->next) {
        if (index == MOST_ELEMENTS_LISTED) {
            limit_reached(listing->trace, "only the first %d elements of %s were looked at",
                          MOST_ELEMENTS_LISTED, argument.path);
            break;
        }
        add_value(listing, (struct argument){format_string("%s.%d", argument.path, index++),
                                             argument.parent, argument.field, type->element, item});
    }
}

static void add_members(struct listing *listing, const struct api_type *type, const cJSON *object,
                        const char *prefix)
{
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        const cJSON *value = value_at(object, field->name);
        if (value && (field->flags & FIELD_IN || cJSON_IsNull(value)))
            add_value(listing, (struct argument){format_string("%s%s", prefix, field->name), type,
                                                 field, field->type, value});
    }
}

argument_list arguments_list(struct trace *trace, const struct api *api, const cJSON *arguments)
{
    struct listing listing = {.trace = trace};
    if (api->parameters && api->parameters->fields)
        add_members(&listing, api->parameters, arguments, "");
    return listing.arguments;
}

void arguments_free(argument_list *arguments)
{
    EACH (argument, arguments)
        free(argument->path);
    free(arguments->items);
}

bool argument_has_role(const struct argument *argument, const struct api *api, enum role role)
{
    for (size_t i = 0; i < api->role_count; i++) {
        if (api->roles[i].role == role && strcmp(api->roles[i].path, argument->path) == 0)
            return true;
    }
    return false;
}

bool argument_is_flags(const struct argument *argument)
{
    return argument->type->kind <= TYPE_UNSIGNED &&
           (argument->type->enumerators || strcasestr(argument->field->name, "flags"));
}

bool argument_is_tag(const struct argument *argument)
{
    const struct api_type *parent = argument->parent;
    for (uint32_t i = 0; i < parent->count; i++) {
        const struct api_field *field = &parent->fields[i];
        // The type of a location selects no member.
        if (field->tag_field == argument->field - parent->fields && !(field->flags & FIELD_DEVICE))
            return true;
    }
    return false;
}

uint64_t argument_number(const struct argument *argument)
{
    uint64_t number;
    return value_scalar(argument->value, argument->type, &number) ? number : 0;
}

uint64_t argument_named_bits(const struct argument *argument)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; argument->type->enumerators && i < argument->type->count; i++)
        bits |= (uint64_t)argument->type->enumerators[i].value;
    return bits;
}

static void format_flags(struct text *text, const struct api_type *type, uint64_t flags)
{
    const char *separator = "";
    uint64_t unnamed = 0;
    for (uint64_t bit = 1; bit && bit <= flags; bit <<= 1) {
        const char *name = flags & bit ? api_enumerator_name(type, (int64_t)bit) : NULL;
        unnamed |= name ? 0 : flags & bit;
        if (name)
            text_add(text, "%s%s", separator, name);
        separator = name ? " | " : separator;
    }
    const char *none = flags ? NULL : api_enumerator_name(type, 0);
    if (unnamed)
        text_add(text, "%s0x%" PRIx64, separator, unnamed);
    else if (!flags)
        text_add(text, "%s", none ? none : "0");
}

void argument_format(struct text *text, const struct argument *argument, const cJSON *value)
{
    uint64_t flags;
    if (argument_is_flags(argument) && value_scalar(value, NULL, &flags))
        format_flags(text, argument->type, flags);
    else
        value_format(text, value, 8);
}

bool argument_differs(const struct argument *argument, const cJSON *others)
{
    const cJSON *other = value_at(others, argument->path);
    if (cJSON_IsArray(argument->value) && argument->type->element)
        return cJSON_GetArraySize(other) != cJSON_GetArraySize(argument->value);
    return !cJSON_Compare(argument->value, other, true);
}

bool arguments_find_nearest(struct trace *trace, const struct call *call, struct call *nearest)
{
    argument_list arguments = arguments_list(trace, call->api, trace_arguments(trace, call));
    size_t fewest = SIZE_MAX;
    for (int backward = 1; backward >= 0; backward--) {
        struct cursor *cursor = trace_select(trace, (struct call_filter){
                                                        .process = call->process,
                                                        .first = backward ? 0 : call->id,
                                                        .last = backward ? call->id : 0,
                                                        .names = call->api->symbol,
                                                        .backward = backward,
                                                    });
        struct call other;
        for (int seen = 0, compared = 0; compared < NEIGHBOURS && cursor_next(cursor, &other);
             seen++) {
            if (seen == CALLS_SEARCHED) {
                limit_reached(trace, "only %d calls of %s on each side were searched for a success",
                              CALLS_SEARCHED, call->api->name);
                break;
            }
            if (other.api != call->api || other.code || !other.returned)
                continue;
            compared++;
            // Between equals, a call from the same line is nearer.
            size_t distance = other.stack != call->stack;
            EACH (argument, &arguments)
                distance += argument_differs(argument, trace_arguments(trace, &other)) ? 2 : 0;
            *nearest = distance < fewest ? other : *nearest;
            fewest = smaller(fewest, distance);
        }
        cursor_close(cursor);
    }
    arguments_free(&arguments);
    return fewest != SIZE_MAX;
}
