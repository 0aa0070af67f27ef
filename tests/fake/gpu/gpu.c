// Handles, captures, graphs and faults, alike for all calls, by the API tables.
#include "tests/fake/gpu/gpu.h"

#include <cupti.h>
#include <fnmatch.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/numbers.h"

enum { MOST_NODES = 1 << 14 };

// All graphs share these.
static struct node {
    uint64_t handle;
    bool disabled;
    int fault;
    CUhostFn function;
    struct region source;
} nodes[MOST_NODES];
static size_t node_count;

static uint64_t handles[OBJECT_KINDS];
static int captures, pending_fault, fault;

// A call that only looks a handle up gives the same one for the same `inputs`.
static void make_handles(const struct api_type *type, char *at, bool output, uint64_t inputs)
{
    if (type->kind == TYPE_HANDLE && output)
        native_store(type, at,
                     inputs ? 1 << 30 | inputs >> 35
                            : type->handle << 20 | ++handles[type->handle]);
    else if (type->kind == TYPE_POINTER && native_load(type, at))
        make_handles(type->element, (char *)native_load(type, at), output, inputs);
    for (uint32_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        if (field->flags == FIELD_OUT && field->count_field < 0)
            make_handles(field->type, at + field->offset, true, inputs);
    }
}

void store_role(const struct api *api, enum role role, const void *parameters, uint64_t value)
{
    const struct api_role *place = api_role(api, role);
    const struct api_type *type = api->parameters;
    const char *at = parameters;
    for (uint8_t i = 0; at && i < place->depth; i++) {
        at += type->fields[place->steps[i]].offset;
        type = type->fields[place->steps[i]].type;
        at = type->kind == TYPE_POINTER ? (const char *)native_load(type, at) : at;
        type = type->kind == TYPE_POINTER ? type->element : type;
    }
    if (at)
        native_store(type, (void *)at, value);
}

static void add_node(const struct api *api, const void *parameters, const struct roles *roles)
{
    struct node *node = &nodes[node_count++ % MOST_NODES];
    struct transfer transfer;
    node->handle = roles->path[ROLE_NODE] ? roles->value[ROLE_NODE] : node_count;
    node->fault = roles->path[ROLE_FUNCTION] ? kernels_run(roles) : 0;
    if (api->kind == KIND_HOST_CALL)
        node->function = ((const cuLaunchHostFunc_params *)parameters)->fn;
    if (transfer_describe(&transfer, roles) && transfer.src.space == SPACE_HOST)
        node->source = transfer.src.region;
}

static void run_graph(FILE *line)
{
    for (struct node *node = nodes; node < nodes + node_count; node++) {
        if (node->function)
            node->function(NULL);
        if (node->source.width && memory_is_readable(node->source.address, node->source.width))
            log_bytes(line, (const void *)node->source.address, node->source.width);
        pending_fault = pending_fault || node->disabled ? pending_fault : node->fault;
    }
}

static int answer_about_node(const struct api *api, const void *parameters)
{
    const cuGraphNodeSetEnabled_params *set = parameters;
    for (struct node *node = nodes; node < nodes + node_count; node++) {
        if (node->handle != (uintptr_t)set->hNode)
            continue;
        if (api->class == CLASS_QUERY)
            *((const cuGraphNodeGetEnabled_params *)parameters)->isEnabled = !node->disabled;
        else
            node->disabled = !set->isEnabled;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

// The name of a GPU, up to a comma, or NULL if there is no such one.
static const char *gpu_name(uint64_t ordinal)
{
    const char *name = getenv("FAKE_GPUS") ? getenv("FAKE_GPUS") : getenv("FAKE_MODEL");
    for (name = name ? name : ""; name && ordinal; ordinal--)
        name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL;
    return name;
}

static bool names_missing_gpu(const struct roles *roles)
{
    return getenv("FAKE_GPUS") && !gpu_name(roles->value[ROLE_DEVICE]) &&
           roles_get(roles, ROLE_LOCATION_TYPE, CU_MEM_LOCATION_TYPE_DEVICE) ==
               CU_MEM_LOCATION_TYPE_DEVICE;
}

static int answer_query(const struct api *api, const void *parameters)
{
    for (int count = 0; api_is(api, "cuDeviceGetCount") && gpu_name(count); count++)
        *((const cuDeviceGetCount_params *)parameters)->count = count + 1;
    const cuDeviceGetName_params *name = parameters;
    const char *model = api_is(api, "cuDeviceGetName") ? gpu_name(name->dev) : NULL;
    if (model)
        snprintf(name->name, name->len, "%.*s", (int)strcspn(model, ","), model);
    const char *version = getenv("FAKE_DRIVER_VERSION");
    if (api_is(api, "cuDriverGetVersion"))
        *((const cuDriverGetVersion_params *)parameters)->driverVersion =
            version ? (int)strtol(version, NULL, 10) : 13000;
    if (api_is(api, "cuCtxGetLimit"))
        *((const cuCtxGetLimit_params *)parameters)->pvalue = code_stack_limit;
    const cuDeviceGetAttribute_params *attribute = parameters;
    if (api_is(api, "cuDeviceGetAttribute") &&
        attribute->attrib == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        *attribute->pi = 200 * KIB;
    const cuGraphGetNodes_params *graph = parameters;
    if (api_is(api, "cuGraphGetNodes") && !graph->nodes)
        *graph->numNodes = node_count;
    for (size_t i = 0; api_is(api, "cuGraphGetNodes") && graph->nodes &&
                       i < smaller(*graph->numNodes, node_count);
         i++)
        graph->nodes[i] = (CUgraphNode)nodes[i].handle;
    if (api_is(api, "cuGraphNodeGetType"))
        *((const cuGraphNodeGetType_params *)parameters)->type =
            getenv("FAKE_WHOLE_GRAPHS") &&
                    (uintptr_t)((const cuGraphNodeGetType_params *)parameters)->hNode ==
                        nodes[0].handle
                ? CU_GRAPH_NODE_TYPE_MEM_ALLOC
                : CU_GRAPH_NODE_TYPE_KERNEL;
    const cuStreamGetCaptureInfo_v2_params *info = parameters;
    if (strcmp(api->symbol, "cuStreamGetCaptureInfo_v2") == 0 && info->dependencies_out &&
        node_count) {
        *info->dependencies_out = (const CUgraphNode *)&nodes[node_count - 1].handle;
        *info->numDependencies_out = 1;
    }
    return CUDA_SUCCESS;
}

static int perform(const struct api *api, const void *parameters, const struct roles *roles,
                   FILE *line)
{
    const cuLaunchHostFunc_params *host = parameters;
    bool in_stream = KIND_BIT(api->kind) & KINDS_OF_WORK || api_is(api, "cuLaunchHostFunc");
    bool is_legacy = api_stream(api, roles->value[ROLE_STREAM]) <= (uintptr_t)CU_STREAM_LEGACY ||
                     !roles->path[ROLE_STREAM];
    captures += (api->effect == EFFECT_BEGIN_CAPTURE) - (api->effect == EFFECT_END_CAPTURE);
    if (api->kind == KIND_FREE && !pending_fault)
        pending_fault = kernels_meet_free();
    if (api->kind == KIND_NODE || (captures > 0 && in_stream && !is_legacy))
        add_node(api, parameters, roles);
    else if (api_is(api, "cuLaunchHostFunc"))
        host->fn(host->userData);
    else if (api->kind == KIND_LAUNCH && api->domain == DOMAIN_DRIVER)
        pending_fault = pending_fault         ? pending_fault
                        : getenv("FAKE_CODE") ? code_run(roles)
                                              : kernels_run(roles);
    else if (api_is(api, "cuCtxSetLimit"))
        code_stack_limit = ((const cuCtxSetLimit_params *)parameters)->value;
    else if (api->kind == KIND_GRAPH_LAUNCH)
        run_graph(line);
    else if (api_is(api, "cuGraphNodeGetEnabled") || api_is(api, "cuGraphNodeSetEnabled"))
        return answer_about_node(api, parameters);
    else if (api->class == CLASS_QUERY)
        return answer_query(api, parameters);
    else
        return memory_answer(api, parameters, roles, line);
    return CUDA_SUCCESS;
}

static bool matches(const char *variable, const char *line)
{
    const char *pattern = getenv(variable);
    regex_t compiled;
    if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, line, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool is_spared(const char *line)
{
    static bool armed;
    const char *most = getenv("FAKE_MOST");
    char name[64];
    snprintf(name, sizeof name, "%.*s: ", most ? (int)strcspn(most, " ") : 0, most ? most : "");
    const char *number = most ? strstr(line, name) : NULL;
    bool spared = matches("FAKE_UNLESS", line) || (getenv("FAKE_AFTER") && !armed) ||
                  (number && strtoull(number + strlen(name), NULL, 0) <=
                                 strtoull(most + strcspn(most, " "), NULL, 0));
    armed |= matches("FAKE_AFTER", line);
    return spared;
}

// Each process that asks adds a byte to a file.
static bool is_chosen_run(void)
{
    static long number;
    const char *chosen = getenv("FAKE_ONLY_RUN");
    FILE *runs = chosen && !number ? fopen("runs", "a") : NULL;
    if (runs) {
        fputc('.', runs);
        fflush(runs);
        number = ftell(runs);
        fclose(runs);
    }
    return !chosen || number == strtol(chosen, NULL, 10);
}

static int scripted_result(const struct api *api, const char *line)
{
    const char *script = getenv("FAKE_REJECT");
    script = script ? script : "";
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(script, " "), script);
    const char *result = script + strlen(pattern);
    if (api->kind == KIND_WAIT) {
        kernels_finish();
        fault = pending_fault;
    }
    bool rejected = is_chosen_run() && !is_spared(line) && fnmatch(pattern, api->name, 0) == 0;
    if (matches("FAKE_CRASH", line) || (rejected && strcmp(result, " crash") == 0))
        raise(SIGKILL);
    if (rejected && strcmp(result, " abort") == 0) {
        fputs("the stand-in aborts\n", stderr);
        abort();
    }
    if (matches("FAKE_HANG", line) || (rejected && strcmp(result, " hang") == 0))
        sleep(60);
    return fault || !rejected ? fault : (int)strtol(result, NULL, 10);
}

static void write_line(const char *line, int result)
{
    static FILE *log;
    static int threads;
    static _Thread_local int thread;
    const char *path = getenv("FAKE_LOG");
    log = log || !path ? log : fopen(path, "w");
    thread = thread ? thread : ++threads;
    if (log) {
        fprintf(log, "%d %s = %d\n", thread, line, result);
        fflush(log);
    }
}

int answer(const char *symbol, const void *parameters)
{
    const struct api *api = api_find(symbol);
    char *text;
    size_t size;
    FILE *line = open_memstream(&text, &size);
    struct roles roles;
    roles_from_native(&roles, api, parameters, read_directly);
    fputs(symbol, line);
    log_arguments(line, api, parameters, FIELD_IN);
    log_data(line, &roles);
    fflush(line);
    bool looks_up =
        api->class == CLASS_QUERY || api->flags & API_OWNED || api->effect == EFFECT_RETAIN_CONTEXT;
    int result = names_missing_gpu(&roles) ? CUDA_ERROR_INVALID_DEVICE : scripted_result(api, text);
    if (!result && api->parameters) {
        // It is taken to ask for the latest.
        handles[OBJECT_PHYSICAL] -= api->effect == EFFECT_TAKE_REFERENCE;
        make_handles(api->parameters, (char *)parameters, false,
                     looks_up ? hash_bytes(text, size, 0) : 0);
        const struct api_field *first = api->parameters->fields;
        if (api->flags & API_OWNED && api_innermost(first->type)->handle == OBJECT_FUNCTION)
            kernels_name(**(uint64_t *const *)parameters, (const char *)roles.value[ROLE_NAME],
                         ((const uint64_t *)parameters)[1]);
        roles_from_native(&roles, api, parameters, read_directly);
    }
    result = result ? result : perform(api, parameters, &roles, line);
    if (!result && api->kind == KIND_ALLOCATE)
        log_arguments(line, api, parameters, FIELD_OUT);
    fclose(line);
    write_line(text, result);
    free(text);
    return result;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
void **__cudaRegisterFatBinary(void *fatbin);
void __cudaRegisterFatBinaryEnd(void);
void __cudaRegisterVar(void);

void **__cudaRegisterFatBinary(void *fatbin)
{
    return fatbin;
}

void __cudaRegisterFatBinaryEnd(void)
{
}

void __cudaRegisterVar(void)
{
}
// NOLINTEND(bugprone-reserved-identifier)
