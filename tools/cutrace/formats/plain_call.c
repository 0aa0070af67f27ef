#include "tools/cutrace/formats/plain_call.h"

#include <string.h>

#include "analysis/model/collectives.h"
#include "tools/cutrace/formats/json.h"

enum { BRIEF_LIMIT = 4, LONGEST_KERNEL_NAME = 120 };

static void add_kernel(struct text *text, struct trace *trace, const struct call *call,
                       size_t limit)
{
    const char *name = trace_kernel_name(trace, call->kernel);
    int length = limit ? function_name_length(name) : (int)strlen(name);
    bool cut = limit && length > LONGEST_KERNEL_NAME;
    text_add(text, "%.*s%s", cut ? LONGEST_KERNEL_NAME : length, name, cut ? "..." : "");
}

void plain_add_call(struct text *text, struct trace *trace, const struct call *call, size_t limit)
{
    if (call->api->flags & API_COLLECTIVE) {
        cJSON *arguments = json_arguments(trace, call);
        text_add(text, "%s(", call->api->name);
        value_format_members(text, arguments, 0);
        text_add(text, ")");
        cJSON_Delete(arguments);
        return;
    }
    text_add(text, "%s(", limit ? call->api->name : call->api->symbol);
    if (call->kernel) {
        add_kernel(text, trace, call, limit);
        text_add(text, ": ");
    }
    value_format_members(text, trace_arguments(trace, call), limit);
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
    add_kernel(text, trace, call, BRIEF_LIMIT);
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
