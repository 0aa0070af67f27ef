#include "analysis/diff/traits.h"

#include <string.h>

#include "analysis/model/failures.h"
#include "base/numbers.h"

struct visit {
    struct traits *traits;
    const struct call *call;
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed);
}

static bool only_sets_up(const struct api *api)
{
    return api->kind == KIND_LOAD || api->flags & (API_OWNED | API_SET_UP);
}

bool traits_matter(const struct call *call)
{
    const struct api *api = call->api;
    if (call->code)
        return !failure_is_expected(call);
    return api->class != CLASS_QUERY && api->class != CLASS_INERT && api->kind != KIND_POLL &&
           !only_sets_up(api);
}

static void report(const struct visit *visit, struct trait trait)
{
    visit->traits->visit(&trait, visit->traits->context);
}

static uint64_t hash_untyped(const struct visit *visit, const cJSON *value)
{
    size_t size;
    uint64_t *words = value_words(value, &size);
    naming_rename_words(visit->traits->naming, visit->call, words, size);
    uint64_t hash = hash_bytes(words, size, 0);
    free(words);
    return hash;
}

static struct name name_symbol(const struct visit *visit, uint64_t address)
{
    struct traits *traits = visit->traits;
    uint64_t key = hash_bytes(&address, sizeof address, visit->call->process);
    struct object global;
    if (!map_get(&traits->symbols, key) &&
        trace_symbol(traits->own.trace, visit->call, address, &global))
        map_set(&traits->symbols, key, hash_text(global.name, 0));
    return (struct name){.hash = map_get(&traits->symbols, key)};
}

static struct name name_scalar(const struct visit *visit, const struct api_type *type,
                               const cJSON *value, const struct argument_path *path)
{
    struct naming *naming = visit->traits->naming;
    uint64_t number;
    if (type->kind == TYPE_FLOAT && cJSON_IsNumber(value))
        return (struct name){.hash = hash_bytes(&value->valuedouble, sizeof(double), 0)};
    if (type->kind == TYPE_STRING || !value_scalar(value, NULL, &number))
        return (struct name){.hash = cJSON_IsString(value) ? hash_text(value->valuestring, 0) : 0};
    const struct api_role *symbol =
        type->kind == TYPE_ADDRESS ? api_role(visit->call->api, ROLE_SYMBOL) : NULL;
    if (symbol && path->name && strcmp(symbol->path, path->name) == 0)
        return name_symbol(visit, number);
    if (type->kind == TYPE_HANDLE)
        return naming_handle(naming, visit->call, type->handle, number);
    if (type->kind == TYPE_ADDRESS || type->kind == TYPE_CALLBACK)
        return naming_address(naming, visit->call, number);
    return (struct name){.hash = number};
}

static void walk(const struct visit *visit, const struct api_type *type, const cJSON *value,
                 const struct argument_path *path);

static void walk_members(const struct visit *visit, const struct api_type *type,
                         const cJSON *object, const struct argument_path *path)
{
    // Members are in the order of the fields, but for one that the call exchanges.
    const cJSON *next = object->child;
    for (uint32_t i = 0; type->fields && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        const cJSON *member = next && strcmp(next->string, field->name) == 0
                                  ? next
                                  : cJSON_GetObjectItemCaseSensitive(object, field->name);
        next = member ? member->next : next;
        bool output = field->flags & FIELD_OUT && !(field->flags & FIELD_IN);
        // Each process of a job has a GPU of its own.
        bool is_own_device = field->flags & FIELD_DEVICE && visit->traits->own.process;
        if (member && !output && !is_own_device && !(field->flags & FIELD_RESERVED))
            walk(visit, field->type, member, &(struct argument_path){path, field->name, 0});
    }
}

static void walk(const struct visit *visit, const struct api_type *type, const cJSON *value,
                 const struct argument_path *path)
{
    type = api_innermost(type);
    bool untyped = type->kind == TYPE_PARAMETERS || type->kind == TYPE_EXTRA ||
                   type->kind == TYPE_BYTES || type->kind == TYPE_UNION;
    struct trait trait = {.aspect = ASPECT_ARGUMENT, .path = path, .value = value};
    if (cJSON_IsObject(value)) {
        walk_members(visit, type, value, path);
    } else if (cJSON_IsArray(value)) {
        struct argument_path element = {.outer = path};
        for (const cJSON *item = value->child; item; item = item->next, element.index++)
            walk(visit, type, item, &element);
    } else if (untyped) {
        trait.aspect = ASPECT_PARAMETERS;
        trait.name.hash = hash_untyped(visit, value);
        report(visit, trait);
    } else if (!visit->call->parent && path) {
        trait.name = name_scalar(visit, type, value, path);
        report(visit, trait);
    }
}

// Whether equal digests show equal data. Other processes of the other trace hold data too.
static bool compares_whole_traces(const struct traits *traits)
{
    return !traits->other.process;
}

// Data that the other run lacks may differ only in the pointers that it holds. Without any, this
// gives the recorded digest again.
static struct digest digest_upload(const struct visit *visit, const struct payload *payload)
{
    struct traits *traits = visit->traits;
    if ((compares_whole_traces(traits) && trace_stored_size(traits->other.trace, payload)) ||
        trace_number(traits->other.trace, "no data") ||
        trace_stored_size(traits->own.trace, payload) < payload->size)
        return payload->digest;
    struct digest digest = {0};
    size_t capacity = smaller(payload->size, CHUNK_SIZE);
    uint64_t *words = allocate(capacity);
    for (uint64_t offset = 0; offset < payload->size; offset += CHUNK_SIZE) {
        size_t size = trace_read_payload(traits->own.trace, payload, offset, words, capacity);
        naming_rename_words(visit->traits->naming, visit->call, words, size);
        digest_extend(&digest, digest_bytes(words, size));
    }
    free(words);
    return digest;
}

static uint64_t hash_data(const struct visit *visit, const struct payload *payload)
{
    struct traits *traits = visit->traits;
    char name[64];
    uint64_t pointerless;
    snprintf(name, sizeof name, FACT_POINTERLESS, payload->digest.low);
    if (trace_fact(traits->own.trace, payload->call, name, &pointerless) &&
        !(compares_whole_traces(traits) && trace_has_digest(traits->other.trace, payload->digest)))
        return pointerless;
    return payload_is_compared(payload->role) ? payload->digest.low
                                              : digest_upload(visit, payload).low;
}

static void visit_payloads(const struct visit *visit)
{
    struct traits *traits = visit->traits;
    const struct call *call = visit->call;
    if (traits->next_payload < call->id) {
        int64_t next = trace_next_payload(traits->own.trace, call->id - 1);
        traits->next_payload = next ? next : INT64_MAX;
    }
    // What is kept of a failed copy's source runs on past the program's data.
    if (traits->next_payload != call->id || call->code)
        return;
    payload_list payloads = trace_payloads(traits->own.trace, call->id);
    EACH (payload, &payloads) {
        // Timing decides whether these are made.
        if (payload_is_pair(payload->role) || payload->role == PAYLOAD_FLAG)
            continue;
        enum aspect aspect = payload->role >= PAYLOAD_IMAGE       ? ASPECT_CODE
                             : payload_is_compared(payload->role) ? ASPECT_READBACK
                                                                  : ASPECT_UPLOAD;
        uint64_t hash = aspect == ASPECT_CODE ? payload->digest.low : hash_data(visit, payload);
        report(visit, (struct trait){aspect, {.hash = hash}, .payload = payload});
    }
    free(payloads.items);
}

// Returns false if the parameter may hold padding. One of 4 bytes is taken to have none, as it is
// nearly always a number, an enum or a struct around one. An undeclared one of 8 bytes counts as
// far as it looks like a number or a pointer.
static bool name_parameter(const struct visit *visit, const struct parameter *parameter,
                           struct name *name)
{
    enum parameter_kind kind = parameter->declared->kind;
    *name = (struct name){.hash = parameter->word};
    if (parameter->size != sizeof parameter->word)
        return kind == PARAMETER_NUMBER || parameter->size == sizeof(uint32_t);
    if (kind == PARAMETER_OBJECT)
        return false;
    if (parameter->word <= UINT32_MAX || -parameter->word <= UINT32_MAX)
        return true;
    struct name pointer = naming_word(visit->traits->naming, visit->call, parameter->word);
    if (pointer.hash)
        *name = pointer;
    else if (kind != PARAMETER_NUMBER && !parameter_is_real(parameter))
        name->hash = HOST_NAME;
    return true;
}

static void visit_parameters(const struct visit *visit)
{
    parameter_list parameters = parameters_of(visit->traits->own.trace, visit->call);
    struct argument_path list = {.name = "kernelParams"};
    struct argument_path path = {.outer = &list};
    for (; path.index < parameters.count; path.index++) {
        struct trait trait = {ASPECT_ARGUMENT, .path = &path,
                              .parameter = &parameters.items[path.index]};
        if (name_parameter(visit, trait.parameter, &trait.name))
            report(visit, trait);
    }
    free(parameters.items);
}

void traits_visit(struct traits *traits, const struct call *call)
{
    const struct visit visit = {traits, call};
    const struct api *api = call->api;
    if (!call->parent) {
        uint64_t kernel = hash_text(trace_kernel_name(traits->own.trace, call->kernel), 0);
        report(&visit, (struct trait){ASPECT_CALL, .name.hash = hash_text(api->name, kernel)});
        report(&visit,
               (struct trait){ASPECT_RESULT,
                              .name.hash = call->returned ? (uint32_t)call->code : UINT64_MAX});
    }
    if (api->parameters && (!call->parent || api->kind == KIND_LAUNCH || api->kind == KIND_NODE))
        walk(&visit, api->parameters, trace_arguments(traits->own.trace, call), NULL);
    if (api->kind == KIND_LAUNCH || api->kind == KIND_NODE)
        visit_parameters(&visit);
    visit_payloads(&visit);
}

void traits_end(struct traits *traits)
{
    naming_end(traits->naming);
    map_free(&traits->symbols, NULL);
}
