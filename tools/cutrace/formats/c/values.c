// A call's arguments as C expressions, by the API tables.
#include <cuda.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/model/accesses.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/c/writer.h"

static void add_value(struct c_writer *writer, struct text *text, const struct api_type *type,
                      const cJSON *value);

static void add_handle(struct c_writer *writer, struct text *text, const struct api_type *type,
                       uint64_t handle)
{
    const struct call *call = &writer->step->call;
    const char *name = c_handle(writer, type->handle, handle);
    bool may_differ = type->handle == OBJECT_FUNCTION || call->api->domain == DOMAIN_RUNTIME;
    bool is_default = api_is_default_stream(type->handle, handle);
    if (!name && handle && !is_default && !call->code)
        c_warn_of_difference(writer, "no recorded call returned one of its handles");
    if (name && may_differ)
        text_add(text, "(%s)%s", type->spelling, name);
    else if (name)
        text_add(text, "%s", name);
    else if (!handle)
        text_add(text, "0");
    else if (handle < 4096)
        text_add(text, "(%s)%" PRIu64, type->spelling, handle);
    else {
        c_declare_once(writer, "static uint64_t not_an_object[512];");
        text_add(text, "(%s)not_an_object", type->spelling);
    }
}

static void add_float(struct text *text, const struct api_type *type, const cJSON *value)
{
    double number = value_real(value);
    if (isnan(number))
        text_add(text, "__builtin_nan(\"\")");
    else if (isinf(number))
        text_add(text, "%s__builtin_inf()", number < 0 ? "-" : "");
    else
        text_add(text, "%.*g", type->size == sizeof number ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG,
                 number);
}

static void add_scalar(struct c_writer *writer, struct text *text, const struct api_type *type,
                       const cJSON *value)
{
    uint64_t number;
    if (!value_scalar(value, type, &number))
        c_warn_of_difference(writer, "this build does not know one of its values");
    const char *name = type->kind == TYPE_ENUM ? api_enumerator_name(type, (int64_t)number) : NULL;
    bool as_pointer = strchr(type->spelling, '*') != NULL;
    if (writer->casts_numbers && type->kind <= TYPE_UNSIGNED)
        text_add(text, "(%s)", type->spelling);
    if (name) {
        text_add(text, "%s", name);
    } else if (type->kind == TYPE_HANDLE) {
        add_handle(writer, text, type, number);
    } else if (type->kind == TYPE_CALLBACK && number) {
        text_add(text, "(%s)host_function", type->spelling);
        writer->needs[SUPPORT_CALLBACK] = true;
    } else if (type->kind == TYPE_ADDRESS && number) {
        if (!c_add_address(writer, text, plan_object_at(writer->plan, number), number, as_pointer))
            text_add(text, "(%s)0x%" PRIx64, type->spelling, number);
    } else if (type->kind == TYPE_UNSIGNED) {
        text_add(text, "%" PRIu64 "%s", number, number > INT64_MAX ? "u" : "");
    } else {
        text_add(text, "%" PRId64, (int64_t)number);
    }
}

static void add_word(struct c_writer *writer, struct text *text, uint64_t word,
                     size_t parameter_size)
{
    const char *name = NULL;
    for (const enum object_kind *kind = parameter_handles(parameter_size); *kind && !name; kind++)
        name = c_handle(writer, *kind, word);
    if (name)
        text_add(text, "%s", name);
    else if (!c_add_pointer(writer, text, word))
        text_add(text, word < 0x100000 ? "%" PRIu64 : "0x%" PRIx64, word);
}

// A pointer to the bytes of a kernel parameter, or of a struct that is recorded as bytes.
static void add_bytes(struct c_writer *writer, struct text *text, const cJSON *value)
{
    size_t size;
    uint64_t *words = value_words(value, &size);
    size_t count = larger((size + 7) / 8, 1);
    writer->stack_bytes += size;
    if (count == 1)
        text_add(text, "&(uint%d_t){", size <= 4 ? 32 : 64);
    else
        text_add(text, "(uint64_t[%zu]){", count);
    while (count > 1 && !words[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        text_add(text, "%s", !i ? "" : i % 6 ? ", " : ",\n            ");
        add_word(writer, text, words[i], size);
    }
    text_add(text, "}");
    free(words);
}

static void add_list(struct c_writer *writer, struct text *text, const struct api_type *element,
                     const cJSON *list)
{
    text_add(text, "{%s", list->child ? "" : "0");
    for (const cJSON *item = list->child; item; item = item->next) {
        add_value(writer, text, element, item);
        text_add(text, "%s", item->next ? ", " : "");
    }
    text_add(text, "}");
}

static bool is_opaque(const struct api_type *type, const cJSON *value)
{
    return type->kind == TYPE_BYTES || (type->fields && !cJSON_IsObject(value));
}

// An initialiser leaves these out.
static bool is_zero(const struct api_type *type, const cJSON *value)
{
    uint64_t number;
    const char *digits = value_text_at(value, "");
    if (cJSON_IsNull(value) || is_opaque(type, value))
        return !digits[strspn(digits, "0")];
    if (type->kind == TYPE_FLOAT)
        return value_real(value) == 0;
    return type->kind != TYPE_ENUM && type->kind < TYPE_BYTES &&
           value_scalar(value, NULL, &number) && !number;
}

// A field that holds an ordinal, or a list of them.
static void add_ordinals(struct c_writer *writer, struct text *text, const struct api_type *type,
                         const cJSON *value)
{
    uint64_t ordinal;
    if (!type->element && value_scalar(value, NULL, &ordinal)) {
        c_add_device(writer, text, (int64_t)ordinal);
    } else if (type->element && value && cJSON_IsArray(value) && value->child) {
        text_add(text, "(%s[]){", type->element->spelling);
        for (const cJSON *item = value->child; item; item = item->next) {
            add_ordinals(writer, text, type->element, item);
            text_add(text, item->next ? ", " : "}");
        }
    } else {
        add_value(writer, text, type, value);
    }
}

static void add_struct(struct c_writer *writer, struct text *text, const struct api_type *type,
                       const cJSON *object)
{
    text_add(text, "{");
    size_t empty = text->length;
    writer->stack_bytes += type->size;
    for (const struct api_field *field = type->fields; field < type->fields + type->count;
         field++) {
        const cJSON *member = value_at(object, field->name);
        bool is_ordinal = ordinals_in_field(type, field, object);
        if (!member || !(field->flags & FIELD_IN) || (!is_ordinal && is_zero(field->type, member)))
            continue;
        if (is_opaque(field->type, member)) {
            c_warn_of_difference(writer,
                                 "reserved or undescribed bytes in a struct are zeros here");
            continue;
        }
        text_add(text, "%s.%s = ", text->length > empty ? ", " : "", field->name);
        if (is_ordinal)
            add_ordinals(writer, text, field->type, member);
        else
            add_value(writer, text, field->type, member);
    }
    text_add(text, "%s}", text->length > empty ? "" : "0");
}

static const char *spelling_of(const struct api_type *type)
{
    return *type->spelling ? type->spelling : type->kind == TYPE_BYTES ? "uint64_t" : "void *";
}

static void add_target(struct c_writer *writer, struct text *text, const struct api_type *element,
                       const cJSON *value)
{
    if (value_is_unread(value)) {
        text_add(text, "(%s[8]){0}", spelling_of(element));
    } else if (cJSON_IsArray(value)) {
        text_add(text, "(%s[])", spelling_of(element));
        add_list(writer, text, element, value);
    } else if (is_opaque(element, value)) {
        text_add(text, "memcpy((%s[1]){0}, ", spelling_of(element));
        add_bytes(writer, text, value);
        text_add(text, ", %zu)", (size_t)smaller(value_byte_count(value), element->size));
    } else {
        text_add(text, "&(%s)%s", spelling_of(element), element->fields ? "" : "{");
        add_value(writer, text, element, value);
        text_add(text, "%s", element->fields ? "" : "}");
    }
}

static void add_value(struct c_writer *writer, struct text *text, const struct api_type *type,
                      const cJSON *value)
{
    if (!value || cJSON_IsNull(value)) {
        text_add(text, type->kind >= TYPE_STRING ? "NULL" : type->fields ? "{0}" : "0");
    } else if (type->kind == TYPE_FLOAT) {
        add_float(text, type, value);
    } else if (type->kind <= TYPE_CALLBACK) {
        add_scalar(writer, text, type, value);
    } else if (type->fields) {
        add_struct(writer, text, type, value);
    } else if (type->kind == TYPE_ARRAY && type->element) {
        add_list(writer, text, type->element, value);
    } else if (type->kind == TYPE_STRING) {
        c_add_string(text, value_text_at(value, ""), strlen(value_text_at(value, "")));
    } else if (type->element) {
        add_target(writer, text, type->element, value);
    } else if (type->kind == TYPE_PARAMETERS) {
        text_add(text, "(void *[])");
        add_list(writer, text, &(struct api_type){.kind = TYPE_BYTES, .spelling = ""}, value);
    } else if (type->kind == TYPE_EXTRA) {
        text_add(text, "(void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, ");
        add_bytes(writer, text, value);
        text_add(text, ", CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){%zu}, CU_LAUNCH_PARAM_END}",
                 value_byte_count(value));
    } else {
        add_bytes(writer, text, value);
    }
}

// Finds the object with this value, if the step's call made it.
static bool find_made(struct c_writer *writer, enum object_kind handle, uint64_t value,
                      struct object *object)
{
    const struct call *call = &writer->step->call;
    struct call after = {.id = call->id + 1, .process = call->process};
    return handle ? trace_handle(writer->trace, &after, handle, value, object) &&
                        object->created == call->id
                  : trace_memory_made(writer->trace, call, value, object);
}

struct making {
    struct c_writer *writer;
    bool found;
};

static void note_made(const struct reference *reference, void *context)
{
    struct making *making = context;
    making->found |=
        reference->direction & FIELD_OUT &&
        find_made(making->writer, reference->handle, reference->value, &(struct object){0});
}

bool c_call_makes_object(struct c_writer *writer)
{
    struct making making = {.writer = writer};
    value_each_reference(writer->step->call.api, writer->step->arguments, note_made, &making);
    return making.found;
}

// Declares a variable if the step's call made an object with this value.
static const char *declare_output(struct c_writer *writer, const struct api_type *type,
                                  const cJSON *value)
{
    struct object object;
    uint64_t number;
    return (type->kind == TYPE_HANDLE || type->kind == TYPE_ADDRESS) &&
                   value_scalar(value, NULL, &number) &&
                   find_made(writer, type->handle, number, &object)
               ? c_declare_object(writer, &object, type->spelling)
               : NULL;
}

// Adds statements that take the objects in a compound output into their variables.
static void take_outputs(struct c_writer *writer, const struct api_type *type, const cJSON *value,
                         const char *expression)
{
    int index = 0;
    const char *name = declare_output(writer, type, value);
    if (name)
        text_add(&writer->after, "    %s = %s;\n", name, expression);
    for (uint32_t i = 0; type->fields && i < type->count; i++) {
        char *member = format_string("%s.%s", expression, type->fields[i].name);
        const cJSON *inner = value_at(value, type->fields[i].name);
        if (inner)
            take_outputs(writer, type->fields[i].type, inner, member);
        free(member);
    }
    bool list = cJSON_IsArray(value) && type->element && type->element->kind != TYPE_POINTER;
    for (const cJSON *item = list ? value->child : value; type->element && item;
         item = list ? item->next : NULL) {
        char *element = format_string("%s[%d]", expression, index++);
        take_outputs(writer, type->element, item, element);
        free(element);
    }
}

static void add_output(struct c_writer *writer, struct text *text, const struct api_field *field,
                       const cJSON *value, uint64_t count)
{
    const struct api_type *element = field->type->element;
    const char *name =
        element && field->flags == FIELD_OUT ? declare_output(writer, element, value) : NULL;
    if (name) {
        text_add(text, "%s&%s", strchr(element->spelling, '*') ? "(void **)" : "", name);
        return;
    }
    struct text storage = {0};
    writer->stack_bytes += smaller(count, MIB) * (element ? element->size : 1);
    if (field->flags & FIELD_IN)
        add_value(writer, &storage, field->type, value);
    else
        text_add(&storage, "(%s[%" PRIu64 "]){0}", element ? spelling_of(element) : "char",
                 larger(smaller(count, MIB), 1));
    char *temporary = format_string("%s_%" PRId64, field->name, writer->step->call.id);
    size_t before = writer->after.length;
    take_outputs(writer, field->type, value, temporary);
    bool nested_pointer = element && element->kind == TYPE_POINTER;
    if (!element || writer->after.length == before) {
        text_add(text, "%s%s", nested_pointer ? "(void *)" : "", storage.data);
    } else {
        text_add(&writer->statements, "    %s *%s%s = (void *)%s;\n",
                 spelling_of(nested_pointer ? element->element : element),
                 nested_pointer ? "*" : "", temporary, storage.data);
        text_add(text, "(void *)%s", temporary);
    }
    free(temporary);
    text_free(&storage);
}

static bool add_symbol(struct c_writer *writer, struct text *text, const struct api_field *field,
                       const cJSON *value)
{
    const struct call *call = &writer->step->call;
    const struct api_role *symbol = api_role(call->api, ROLE_SYMBOL);
    struct object global;
    if (!symbol || strcmp(symbol->path, field->name) != 0 ||
        !trace_symbol(writer->trace, call, value_number_at(value, ""), &global))
        return false;
    writer->needs[SUPPORT_SYMBOL] = true;
    text_add(text, "symbol(");
    c_add_image(writer, text, trace_root_owner(writer->trace, global).created, true);
    text_add(text, ", ");
    c_add_string(text, global.name, strlen(global.name));
    text_add(text, ", %" PRIu64 ")", global.size);
    return true;
}

void c_add_arguments(struct c_writer *writer, struct text *text)
{
    const cJSON *arguments = writer->step->arguments;
    const struct api_type *type = writer->step->call.api->parameters;
    for (uint32_t i = 0; type && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        const cJSON *value = value_at(arguments, field->name);
        text_add(text, "%s", i ? ", " : "");
        if (add_symbol(writer, text, field, value))
            continue;
        if (value && !cJSON_IsNull(value) && field->flags & FIELD_OUT) {
            add_output(writer, text, field, value,
                       field->count_field < 0
                           ? 1
                           : value_number_at(arguments, type->fields[field->count_field].name));
            continue;
        }
        if (field->type->kind == TYPE_BYTES)
            text_add(text, "*(%s *)", field->type->spelling);
        else if (field->type->fields)
            text_add(text, "(%s)", field->type->spelling);
        if (ordinals_in_field(type, field, arguments))
            add_ordinals(writer, text, field->type, value);
        else
            add_value(writer, text, field->type, value);
    }
}
