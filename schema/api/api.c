#include "schema/api/api.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// The headers of CUDA 12.4 lack these.
enum { ERROR_CONTAINED = 226, ERROR_TENSOR_MEMORY_LEAK = 721 };

static const char *const object_kind_names[OBJECT_KINDS] = {
    [OBJECT_NONE] = "none",
    [OBJECT_DEVICE] = "device memory",
    [OBJECT_POOLED] = "pool memory",
    [OBJECT_MANAGED] = "managed memory",
    [OBJECT_PINNED] = "pinned memory",
    [OBJECT_REGISTERED] = "registered memory",
    [OBJECT_GLOBAL] = "global",
    [OBJECT_GRAPH_MEMORY] = "graph memory",
    [OBJECT_MAPPING] = "mapping",
    [OBJECT_RESERVATION] = "reservation",
    [OBJECT_CONTEXT] = "context",
    [OBJECT_STREAM] = "stream",
    [OBJECT_EVENT] = "event",
    [OBJECT_MODULE] = "module",
    [OBJECT_FUNCTION] = "function",
    [OBJECT_GRAPH] = "graph",
    [OBJECT_EXECUTABLE] = "executable graph",
    [OBJECT_NODE] = "graph node",
    [OBJECT_CONDITION] = "graph condition",
    [OBJECT_ARRAY] = "array",
    [OBJECT_TEXTURE] = "texture",
    [OBJECT_SURFACE] = "surface",
    [OBJECT_POOL] = "memory pool",
    [OBJECT_PHYSICAL] = "physical allocation",
    [OBJECT_OTHER] = "handle",
};

const struct api *api_find(const char *symbol)
{
    // The runtime has kept some symbols across a change of arguments; the headers describe one.
    const struct api *found = NULL;
    for (const struct api *api = api_table; api < api_table + api_count; api++) {
        if (strcmp(api->symbol, symbol) == 0 && (!found || api->parameters))
            found = api;
    }
    return found;
}

struct api api_unknown(const char *name, const char *symbol, enum api_domain domain)
{
    return (struct api){
        .name = name,
        .symbol = symbol,
        .c_name = "",
        .domain = domain,
        .class = domain == DOMAIN_DRIVER ? CLASS_UNSUPPORTED : CLASS_REPLAYED,
        .reason = domain == DOMAIN_DRIVER ? "this build of cutrace has no description of it" : "",
        .flags = API_RETURNS_CODE,
    };
}

struct api api_of_nccl(const struct api *base)
{
    struct api api = *base;
    api.base = base;
    api.class = CLASS_INERT;
    api.reason = "";
    api.flags = (api.flags | API_OF_NCCL) & ~API_BATCH;
    api.wait_count = 0;
    if (api.kind != KIND_ALLOCATE && api.kind != KIND_FREE && api.kind != KIND_DESTROY)
        api.kind = KIND_OTHER;
    if (api.effect != EFFECT_IMPORT_MEMORY)
        api.effect = EFFECT_NONE;
    return api;
}

struct api api_of_collective(const char *name)
{
    const struct api *base = api_find("cuMemcpyHtoDAsync_v2");
    struct api api = *base;
    api.base = base;
    api.name = name;
    api.flags |= API_COLLECTIVE;
    api.wait_count = 0;
    return api;
}

enum api_kind api_real_kind(const struct api *api)
{
    return api->flags & API_OF_NCCL ? api->base->kind : api->kind;
}

bool api_is(const struct api *api, const char *name)
{
    return strcmp(api->name, name) == 0;
}

const struct api_role *api_role(const struct api *api, enum role role)
{
    for (size_t i = 0; i < api->role_count; i++) {
        if (api->roles[i].role == role)
            return &api->roles[i];
    }
    return NULL;
}

bool api_is_default_stream(enum object_kind kind, uint64_t handle)
{
    return kind == OBJECT_STREAM && handle <= (uintptr_t)CU_STREAM_PER_THREAD;
}

bool api_switches_context(const struct api *api)
{
    return api->effect >= EFFECT_SET_CONTEXT && api->effect <= EFFECT_POP_CONTEXT;
}

enum object_kind api_destroyed_kind(const struct api *api)
{
    return api->kind == KIND_DESTROY && api->parameters ? api->parameters->fields[0].type->handle
                                                        : OBJECT_NONE;
}

const char *api_class_name(enum api_class class)
{
    static const char *const names[] = {"replayed", "query", "inert", "unsupported"};
    return names[class];
}

bool api_ordered_by_exit(const struct api *api)
{
    if (api->domain != DOMAIN_DRIVER)
        return false;
    if (api->kind == KIND_WAIT || api->kind == KIND_POLL || api->kind == KIND_ALLOCATE)
        return true;
    for (uint32_t i = 0; api->parameters && i < api->parameters->count; i++) {
        const struct api_field *field = &api->parameters->fields[i];
        if (field->flags & FIELD_OUT && field->type->element &&
            field->type->element->kind == TYPE_HANDLE)
            return true;
    }
    return false;
}

const char *api_enumerator_name(const struct api_type *type, int64_t value)
{
    for (uint32_t i = 0; i < type->count; i++) {
        if (type->enumerators[i].value == value)
            return type->enumerators[i].name;
    }
    return NULL;
}

const struct api_type *api_innermost(const struct api_type *type)
{
    while (type->element)
        type = type->element;
    return type;
}

bool api_enumerator_value(const struct api_type *type, const char *name, int64_t *value)
{
    for (uint32_t i = 0; i < type->count; i++) {
        if (strcmp(type->enumerators[i].name, name) == 0) {
            *value = type->enumerators[i].value;
            return true;
        }
    }
    return false;
}

const char *api_result_name(enum api_domain domain, int code)
{
    bool driver = domain == DOMAIN_DRIVER;
    const char *name = api_enumerator_name(driver ? api_driver_results : api_runtime_results, code);
    if (!name)
        name = api_enumerator_name(driver ? api_runtime_results : api_driver_results, code);
    return name ? name : "an unknown error";
}

static bool find_result(const struct api_type *results, const char *name, int *code)
{
    for (uint32_t i = 0; i < results->count; i++) {
        if (strcasecmp(results->enumerators[i].name, name) == 0) {
            *code = (int)results->enumerators[i].value;
            return true;
        }
    }
    return false;
}

bool api_result_value(const char *name, int *code)
{
    return find_result(api_driver_results, name, code) ||
           find_result(api_runtime_results, name, code);
}

bool api_result_is_sticky(int code)
{
    return api_result_is_kernel_fault(code) || code == ERROR_CONTAINED ||
           code == CUDA_ERROR_MPS_CLIENT_TERMINATED || code == CUDA_ERROR_EXTERNAL_DEVICE;
}

bool api_result_is_kernel_fault(int code)
{
    return code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_LAUNCH_TIMEOUT ||
           code == CUDA_ERROR_ASSERT || code == ERROR_TENSOR_MEMORY_LEAK ||
           (code >= CUDA_ERROR_HARDWARE_STACK_ERROR && code <= CUDA_ERROR_LAUNCH_FAILED);
}

bool api_result_is_access_fault(int code)
{
    return code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_HARDWARE_STACK_ERROR ||
           code == CUDA_ERROR_MISALIGNED_ADDRESS || code == CUDA_ERROR_INVALID_ADDRESS_SPACE;
}

bool api_results_are_one_fault(int first, int second)
{
    return first == second ||
           (api_result_is_access_fault(first) && api_result_is_access_fault(second));
}

const char *object_kind_name(enum object_kind kind)
{
    return object_kind_names[kind];
}

enum object_kind object_kind_parse(const char *name)
{
    for (enum object_kind kind = OBJECT_NONE; kind < OBJECT_KINDS; kind++) {
        if (strcmp(object_kind_names[kind], name) == 0)
            return kind;
    }
    return OBJECT_OTHER;
}

bool object_kind_is_memory(enum object_kind kind)
{
    return kind > OBJECT_NONE && kind < OBJECT_CONTEXT;
}

bool object_kind_is_pinned(enum object_kind kind)
{
    return kind == OBJECT_PINNED || kind == OBJECT_REGISTERED;
}

bool object_kind_is_host_visible(enum object_kind kind)
{
    return kind == OBJECT_MANAGED || object_kind_is_pinned(kind);
}

bool object_kind_is_of_graph(enum object_kind kind)
{
    return kind >= OBJECT_GRAPH && kind <= OBJECT_CONDITION;
}
