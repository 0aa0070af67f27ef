#include "tools/cutrace/formats/plain_launch.h"

#include <cuda.h>
#include <string.h>

#include "analysis/model/kernels.h"
#include "analysis/model/memory.h"
#include "analysis/model/parameters.h"
#include "tools/cutrace/formats/labels.h"

enum { LONGEST_WHOLE_NAME = 64 };

static void add_string(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static char *shorten(const char *signature)
{
    int length = function_name_length(signature);
    if (length <= LONGEST_WHOLE_NAME)
        return format_string("%.*s", length, signature);
    char *plain = kernel_plain_name(signature);
    const char *colon = strrchr(plain, ':');
    char *name = format_string("%s%s", colon ? colon + 1 : plain,
                               signature[length - 1] == '>' ? "<...>" : "");
    free(plain);
    return name;
}

static void free_names(void *names)
{
    map_free(names, free);
}

const char *plain_short_kernel_name(struct trace *trace, int64_t kernel)
{
    static const struct cache_kind kind = {sizeof(struct map), free_names};
    struct map *names = trace_cache(trace, &kind);
    char *name = map_get_pointer(names, kernel);
    if (!name) {
        name = shorten(trace_kernel_name(trace, kernel));
        map_set_pointer(names, kernel, name);
    }
    return name;
}

static void add_dimensions(struct text *text, const uint64_t sizes[3])
{
    if (sizes[1] == 1 && sizes[2] == 1)
        text_add(text, "%" PRIu64, sizes[0]);
    else if (sizes[2] == 1)
        text_add(text, "dim3(%" PRIu64 ", %" PRIu64 ")", sizes[0], sizes[1]);
    else
        text_add(text, "dim3(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ")", sizes[0], sizes[1], sizes[2]);
}

static void add_stream(struct text *text, struct trace *trace, const struct call *call,
                       uint64_t stream)
{
    int64_t number = label_stream_number(trace, call, stream);
    if (number)
        text_add(text, "stream#%" PRId64, number);
    else if (stream == (uintptr_t)CU_STREAM_PER_THREAD)
        add_string(text, "cudaStreamPerThread");
    else if (stream == (uintptr_t)CU_STREAM_LEGACY)
        add_string(text, "cudaStreamLegacy");
    else
        text_add(text, "0x%" PRIx64, stream);
}

static void add_configuration(struct text *text, struct trace *trace, const struct call *call,
                              const struct roles *roles)
{
    uint64_t stream = api_stream(call->api, roles->value[ROLE_STREAM]);
    add_string(text, "<<<");
    add_dimensions(text, &roles->value[ROLE_GRID_X]);
    add_string(text, ", ");
    add_dimensions(text, &roles->value[ROLE_BLOCK_X]);
    if (roles->value[ROLE_SHARED] || stream)
        text_add(text, ", %" PRIu64 "%s", roles->value[ROLE_SHARED], stream ? ", " : "");
    if (stream)
        add_stream(text, trace, call, stream);
    add_string(text, ">>>");
}

// Padding holds stale pointers too, so what lies between a framework's tensors is left out.
static bool is_worth_showing(struct trace *trace, const struct call *call,
                             const struct label *label)
{
    return label->allocation && (label->block || label->is_freed ||
                                 !memory_block(trace, call->process, call->id, label->address));
}

// Without its layout, only the pointers in a struct can be told.
static void add_members(struct text *text, struct trace *trace, const struct call *call,
                        const struct parameter *parameter, size_t limit)
{
    size_t size;
    size_t shown = 0;
    uint64_t *words = value_words(parameter->bytes, &size);
    struct scanner scan = memory_scan(memory_of(trace, call->process), words, size);
    while ((!limit || shown < limit) && scanner_next(&scan)) {
        struct label label = label_find(trace, call, scan.word);
        if (!is_worth_showing(trace, call, &label))
            continue;
        add_string(text, shown++ ? ", " : "");
        label_add(text, trace, &label);
    }
    if (shown * sizeof *words < size)
        add_string(text, shown ? ", ..." : "...");
    free(words);
}

static void add_scalar(struct text *text, struct trace *trace, const struct call *call,
                       const struct parameter *parameter)
{
    enum parameter_kind kind = parameter->declared->kind;
    struct label label = kind != PARAMETER_NUMBER && parameter->size == sizeof parameter->word
                             ? label_find(trace, call, parameter->word)
                             : (struct label){0};
    if (label.allocation)
        label_add(text, trace, &label);
    else if (kind == PARAMETER_POINTER && !parameter->word)
        add_string(text, "NULL");
    else
        parameter_format(text, parameter);
}

static void add_parameter(struct text *text, struct trace *trace, const struct call *call,
                          const struct parameter *parameter, size_t limit)
{
    bool is_object = parameter->declared->kind == PARAMETER_OBJECT;
    // An empty struct takes one byte, which holds anything.
    bool is_scalar = parameter->size <= sizeof parameter->word && parameter->size > is_object;
    if (is_object || !is_scalar)
        text_add(text, "%s{", parameter->declared->name);
    if (is_scalar)
        add_scalar(text, trace, call, parameter);
    else
        add_members(text, trace, call, parameter, limit);
    add_string(text, is_object || !is_scalar ? "}" : "");
}

static void add_parameters(struct text *text, struct trace *trace, const struct call *holder,
                           size_t limit)
{
    parameter_list parameters = parameters_of(trace, holder);
    EACH (parameter, &parameters) {
        add_string(text, parameter == parameters.items ? "" : ", ");
        add_parameter(text, trace, holder, parameter, limit);
    }
    free(parameters.items);
}

bool plain_add_launch(struct text *text, struct trace *trace, const struct call *call, size_t limit)
{
    struct call holder;
    bool has_parameters = parameters_find_call(trace, call, &holder);
    if (!holder.kernel || (api_real_kind(call->api) != KIND_LAUNCH && !has_parameters))
        return false;
    struct roles roles;
    trace_roles(trace, &holder, &roles);
    if (!roles.path[ROLE_GRID_X])
        return false;
    const char *signature = trace_kernel_name(trace, holder.kernel);
    if (limit)
        add_string(text, plain_short_kernel_name(trace, holder.kernel));
    else
        text_add_bytes(text, signature, function_name_length(signature));
    add_configuration(text, trace, &holder, &roles);
    add_string(text, "(");
    if (has_parameters)
        add_parameters(text, trace, &holder, limit);
    add_string(text, has_parameters ? ")" : "?)");
    const char *path = roles.path[ROLE_ATTRIBUTES];
    const cJSON *attributes = path ? value_at(trace_arguments(trace, &holder), path) : NULL;
    for (const cJSON *each = attributes ? attributes->child : NULL; each; each = each->next) {
        // The member that is in use names the attribute more briefly than its id does.
        const cJSON *value = value_at(each, "value");
        add_string(text, ", ");
        value_format_members(text, cJSON_IsObject(value) && value->child ? value : each, limit);
    }
    return true;
}
