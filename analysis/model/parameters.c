#include "analysis/model/parameters.h"

#include <math.h>
#include <string.h>

#include "analysis/model/kernels.h"
#include "base/numbers.h"

static const struct declaration undeclared = {.kind = PARAMETER_UNDECLARED};

static struct declaration declare(const char *type)
{
    if (strpbrk(type, "*&"))
        return (struct declaration){.kind = PARAMETER_POINTER};
    const char *colon = strrchr(type, ':');
    const char *name = colon ? colon + 1 : type;
    struct declaration declaration = {
        .type = element_type_find(strncmp(type, "c10::", strlen("c10::")) == 0 ? name : type)};
    declaration.kind = declaration.type ? PARAMETER_NUMBER : PARAMETER_OBJECT;
    snprintf(declaration.name, sizeof declaration.name, "%.*s", (int)strcspn(name, ">)]{ "), name);
    return declaration;
}

declaration_list *parameters_declared(const char *signature)
{
    declaration_list *declarations = allocate(sizeof *declarations);
    char *type;
    while ((type = kernel_parameter_type(signature, (int)declarations->count)) && *type) {
        PUSH(declarations, declare(type));
        free(type);
    }
    free(type);
    return declarations;
}

// Of a number or a pointer. Otherwise 0.
static size_t declared_size(const struct declaration *declaration)
{
    return declaration->kind == PARAMETER_POINTER  ? sizeof(uint64_t)
           : declaration->kind == PARAMETER_NUMBER ? declaration->type->size
                                                   : 0;
}

static struct parameter read_parameter(const struct declaration *declared, const cJSON *bytes)
{
    struct parameter parameter = {
        .declared = declared, .bytes = bytes, .size = value_byte_count(bytes)};
    value_read_bytes(bytes, &parameter.word, sizeof parameter.word);
    if (declared->kind != PARAMETER_OBJECT &&
        (declared_size(declared) != parameter.size || parameter.size > sizeof parameter.word))
        parameter.declared = &undeclared;
    return parameter;
}

static parameter_list split_buffer(const declaration_list *declarations, const cJSON *buffer)
{
    parameter_list parameters = {0};
    size_t size;
    char *bytes = (char *)value_words(buffer, &size);
    size_t offset = 0;
    EACH (declared, declarations) {
        struct parameter parameter = {.declared = declared, .size = declared_size(declared)};
        if (!parameter.size || parameter.size > sizeof parameter.word)
            break;
        offset = round_up(offset, parameter.size) + parameter.size;
        if (offset > size)
            break;
        memcpy(&parameter.word, bytes + offset - parameter.size, parameter.size);
        PUSH(&parameters, parameter);
    }
    free(bytes);
    if (size && (!parameters.count || parameters.count < declarations->count)) {
        parameters.count = 0;
        PUSH(&parameters,
             read_parameter(declarations->count == 1 ? declarations->items : &undeclared, buffer));
    }
    return parameters;
}

parameter_list parameters_decode(const declaration_list *declarations, const cJSON *bytes)
{
    if (!cJSON_IsArray(bytes))
        return split_buffer(declarations, bytes);
    parameter_list parameters = {0};
    bool fits = (size_t)cJSON_GetArraySize(bytes) == declarations->count;
    for (const cJSON *item = bytes->child; item; item = item->next) {
        struct parameter parameter =
            read_parameter(fits ? &declarations->items[parameters.count] : &undeclared, item);
        PUSH(&parameters, parameter);
    }
    return parameters;
}

static bool is_recorded(const cJSON *bytes)
{
    return cJSON_IsArray(bytes) || (cJSON_IsString(bytes) && !value_is_unread(bytes));
}

const cJSON *parameters_bytes(const struct call *call, const cJSON *arguments)
{
    const struct api_role *extra = api_role(call->api, ROLE_EXTRA);
    const struct api_role *list = api_role(call->api, ROLE_PARAMETERS);
    const cJSON *bytes = extra ? value_at(arguments, extra->path) : NULL;
    if (!is_recorded(bytes) && list)
        bytes = value_at(arguments, list->path);
    // A kernel that takes nothing may be given null.
    bool takes_none = cJSON_IsNull(bytes) && call->returned && !call->code;
    return is_recorded(bytes) || takes_none ? bytes : NULL;
}

void declarations_free(void *declarations)
{
    free(((declaration_list *)declarations)->items);
    free(declarations);
}

static void free_kernels(void *kernels)
{
    map_free(kernels, declarations_free);
}

static const declaration_list *declarations_of(struct trace *trace, int64_t kernel)
{
    static const struct cache_kind kind = {sizeof(struct map), free_kernels};
    struct map *kernels = trace_cache(trace, &kind);
    declaration_list *declarations = map_get_pointer(kernels, kernel);
    if (!declarations) {
        declarations = parameters_declared(trace_kernel_name(trace, kernel));
        map_set_pointer(kernels, kernel, declarations);
    }
    return declarations;
}

static bool takes_parameters(const struct call *call)
{
    return api_role(call->api, ROLE_PARAMETERS) != NULL;
}

static struct call find_holder(struct trace *trace, const struct call *call)
{
    // It is nearly always the last nested call, which is much quicker to get than all of them.
    struct call holder;
    if (trace_call(trace, call->id + call->span, &holder) && holder.parent == call->id &&
        takes_parameters(&holder))
        return holder;
    holder = *call;
    call_list nested = trace_nested(trace, call);
    EACH (inner, &nested)
        holder = takes_parameters(inner) ? *inner : holder;
    free(nested.items);
    return holder;
}

bool parameters_find_call(struct trace *trace, const struct call *call, struct call *holder)
{
    bool may_nest_one = call->span && (call->kernel || call->api->kind == KIND_LAUNCH);
    *holder = may_nest_one && !takes_parameters(call) ? find_holder(trace, call) : *call;
    return takes_parameters(holder) && parameters_bytes(holder, trace_arguments(trace, holder));
}

parameter_list parameters_of(struct trace *trace, const struct call *holder)
{
    return parameters_decode(declarations_of(trace, holder->kernel),
                             parameters_bytes(holder, trace_arguments(trace, holder)));
}

static const struct element_type *float_of_size(size_t size)
{
    return size == sizeof(float)    ? element_type_find("float32")
           : size == sizeof(double) ? element_type_find("float64")
                                    : NULL;
}

bool parameter_is_real(const struct parameter *parameter)
{
    if (parameter->declared->type)
        return parameter->declared->type->class == ELEMENT_FLOAT;
    if (parameter->declared->kind == PARAMETER_POINTER || parameter->size > sizeof(double))
        return false;
    float narrow;
    double wide;
    memcpy(&narrow, &parameter->word, sizeof narrow);
    memcpy(&wide, &parameter->word, sizeof wide);
    double magnitude = fabs(parameter->size == sizeof narrow ? narrow : wide);
    return magnitude >= 1e-12 && magnitude <= 1e12;
}

// NULL if it is better shown as hex.
static const struct element_type *type_to_show(const struct parameter *parameter)
{
    if (parameter->declared->type)
        return parameter->declared->type;
    int64_t number = (int64_t)parameter->word;
    bool is_small = number <= UINT32_MAX && number >= -(int64_t)UINT32_MAX;
    return parameter->declared->kind != PARAMETER_POINTER && is_small &&
                   !parameter_is_real(parameter)
               ? element_type_of_integer(parameter->size, true)
               : NULL;
}

// With no more digits than it takes to tell it from its neighbours.
static void format_real(char digits[32], const struct element_type *type, const void *bytes)
{
    double value = (double)element_value(type, bytes);
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, 32, "%.*g", precision, value);
        double read = strtod(digits, NULL);
        if (type->size < sizeof(float) || isnan(value) ||
            (type->size == sizeof(float) ? (float)read : read) == value)
            return;
    }
}

static bool is_bool(const struct element_type *type)
{
    return strcmp(type->name, "bool") == 0;
}

void parameter_format(struct text *text, const struct parameter *parameter)
{
    const struct element_type *type = type_to_show(parameter);
    char digits[32];
    if (!type) {
        text_add(text, "0x%" PRIx64, parameter->word);
        type = parameter_is_real(parameter) ? float_of_size(parameter->size) : NULL;
        if (type) {
            format_real(digits, type, &parameter->word);
            text_add(text, " /* %s */", digits);
        }
    } else if (type->class == ELEMENT_FLOAT) {
        format_real(digits, type, &parameter->word);
        text_add(text, "%s", digits);
    } else if (type->class == ELEMENT_COMPLEX) {
        element_format(text, type, &parameter->word);
    } else if (type->class == ELEMENT_SIGNED) {
        text_add(text, "%" PRId64, (int64_t)element_value(type, &parameter->word));
    } else if (is_bool(type) && parameter->word <= 1) {
        text_add(text, "%s", parameter->word ? "true" : "false");
    } else {
        text_add(text, "%" PRIu64, parameter->word);
    }
}

static cJSON *parameter_json(const struct parameter *parameter)
{
    const struct element_type *type = type_to_show(parameter);
    if (parameter->declared->kind == PARAMETER_OBJECT || parameter->size > sizeof parameter->word)
        return cJSON_Duplicate(parameter->bytes, false);
    if (!type || type->class == ELEMENT_COMPLEX)
        return value_from_address(parameter->word);
    if (type->class == ELEMENT_SIGNED)
        return value_from_signed((int64_t)element_value(type, &parameter->word));
    if (type->class == ELEMENT_UNSIGNED)
        return is_bool(type) ? cJSON_CreateBool(parameter->word != 0)
                             : value_from_unsigned(parameter->word);
    char digits[32];
    format_real(digits, type, &parameter->word);
    return value_from_real(strtod(digits, NULL));
}

cJSON *parameters_json(const parameter_list *parameters)
{
    cJSON *list = cJSON_CreateArray();
    EACH (parameter, parameters)
        cJSON_AddItemToArray(list, parameter_json(parameter));
    return list;
}

cJSON *launch_parameters_json(struct trace *trace, const struct call *call)
{
    struct call holder;
    if (call->api->kind != KIND_LAUNCH || !parameters_find_call(trace, call, &holder))
        return cJSON_CreateNull();
    parameter_list parameters = parameters_of(trace, &holder);
    cJSON *list = parameters_json(&parameters);
    free(parameters.items);
    return list;
}
