#include "tools/cutrace/formats/plain_call.h"

#include <string.h>

#include "analysis/model/collectives.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/labels.h"
#include "tools/cutrace/formats/plain_launch.h"

enum { BRIEF_LIMIT = 4 };

// As in "dst=0x7f00<alloc#125>".
static void add_label(struct text *text, struct trace *trace, const struct call *call,
                      const cJSON *argument)
{
    const struct api_type *type = call->api->parameters;
    const struct api_field *field = NULL;
    uint64_t value;
    if (!type || !cJSON_IsString(argument) || strncmp(argument->valuestring, "0x", 2) != 0 ||
        !value_scalar(argument, NULL, &value))
        return;
    for (uint32_t i = 0; i < type->count && !field; i++)
        field = strcmp(type->fields[i].name, argument->string) == 0 ? &type->fields[i] : NULL;
    if (field && field->type->kind == TYPE_ADDRESS) {
        struct label label = label_find(trace, call, value);
        if (!label.allocation)
            return;
        text_add(text, "<");
        label_add(text, trace, &label);
        text_add(text, ">");
    } else if (field && field->type->kind == TYPE_HANDLE && field->type->handle == OBJECT_STREAM) {
        int64_t number = label_stream_number(trace, call, value);
        if (number)
            text_add(text, "<stream#%" PRId64 ">", number);
    }
}

// A struct that a query fills in may have a hundred members.
static void add_answer(struct text *text, const cJSON *object, size_t limit)
{
    const cJSON *member = object->child;
    text_add(text, "{");
    for (size_t count = 0; member && count < limit; count++, member = member->next) {
        text_add(text, "%s%s=", count ? ", " : "", member->string);
        value_format(text, member, limit);
    }
    text_add(text, member ? ", ...}" : "}");
}

static void add_arguments(struct text *text, struct trace *trace, const struct call *call,
                          size_t limit)
{
    const cJSON *arguments = trace_arguments(trace, call);
    for (const cJSON *argument = arguments->child; argument; argument = argument->next) {
        text_add(text, "%s%s=", argument == arguments->child ? "" : ", ", argument->string);
        if (limit && call->api->class == CLASS_QUERY && !call->code && cJSON_IsObject(argument))
            add_answer(text, argument, limit);
        else
            value_format(text, argument, limit);
        if (limit && !call->parent)
            add_label(text, trace, call, argument);
    }
}

static void add_inside(struct text *text, struct trace *trace, const struct call *call,
                       size_t limit)
{
    bool has_launch = limit && plain_add_launch(text, trace, call, limit);
    if (has_launch && api_real_kind(call->api) == KIND_LAUNCH)
        return;
    if (has_launch)
        text_add(text, ": ");
    else if (call->kernel)
        text_add(text, "%s: ",
                 (limit ? plain_short_kernel_name : trace_kernel_name)(trace, call->kernel));
    add_arguments(text, trace, call, limit);
}

void plain_add_call(struct text *text, struct trace *trace, const struct call *call, size_t limit)
{
    bool is_collective = call->api->flags & API_COLLECTIVE;
    text_add(text, "%s(", limit || is_collective ? call->api->name : call->api->symbol);
    if (is_collective) {
        cJSON *arguments = json_arguments(trace, call);
        value_format_members(text, arguments, 0);
        cJSON_Delete(arguments);
    } else {
        add_inside(text, trace, call, limit);
    }
    text_add(text, ")");
}

void plain_add_brief_call(struct text *text, struct trace *trace, const struct call *call)
{
    const struct api_type *type = call->api->parameters;
    struct collective collective;
    if (collective_of(trace, call, &collective)) {
        collective_describe(text, &collective);
        return;
    }
    text_add(text, "%s(", call->api->name);
    size_t empty = text->length;
    text_add(text, "%s", plain_short_kernel_name(trace, call->kernel));
    for (uint32_t i = 0; type && call->api->kind != KIND_LAUNCH && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        const cJSON *value = value_at(trace_arguments(trace, call), field->name);
        if (!value || (field->flags & ~FIELD_DEVICE) != FIELD_IN ||
            (field->type->kind > TYPE_ENUM && field->type->kind != TYPE_STRING))
            continue;
        text_add(text, "%s%s=", text->length > empty ? ", " : "", field->name);
        value_format(text, value, 2 * (size_t)BRIEF_LIMIT);
    }
    text_add(text, ")");
}
