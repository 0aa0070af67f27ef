#include "tracer/collector/recording.h"

#include <string.h>

#include "analysis/model/parameters.h"
#include "schema/api/transfer.h"
#include "tracer/collector/symbols.h"

// A fixed table that forgets, so that the collector's memory does not grow with the trace.
enum { INTERNED_SLOTS = 1 << 19 };

#define MARGIN (2 * (uint64_t)LARGEST_RECORD) // for what one round of draining adds

struct interned {
    struct digest key;
    int64_t id;
};

void recording_begin(struct recording *recording, struct writer *writer, uint64_t max_size)
{
    *recording = (struct recording){
        .writer = writer,
        .start = clock_now(),
        .max_size = max_size ? max_size - writer_limit_side_file(writer, max_size) : 0,
        .complete = true,
        .frames.writer = writer,
        .interned = allocate(INTERNED_SLOTS * sizeof(struct interned)),
    };
}

void recording_free(struct recording *recording)
{
    frame_store_free(&recording->frames);
    map_free(&recording->kernels, NULL);
    map_free(&recording->declarations, declarations_free);
    map_free(&recording->unknown_apis, free);
    map_free(&recording->derived_apis, free);
    free(recording->interned);
}

void recording_lose(struct recording *recording, int64_t process, const char *reason)
{
    recording->complete = false;
    writer_add_warning(recording->writer, process, reason);
}

void recording_name_job(struct recording *recording, const char *id)
{
    if (!id || recording->has_job)
        return;
    recording->has_job = true;
    writer_set_text(recording->writer, "job", id);
}

// A window makes room again, and needs only enough for the calls until then.
uint64_t recording_data_limit(const struct recording *recording)
{
    uint64_t size = recording->max_size;
    return size - MARGIN - (recording->has_window ? size / 20 + LARGEST_RECORD : size / 5);
}

bool recording_has_room(struct recording *recording)
{
    if (!recording->max_size || writer_error(recording->writer))
        return !writer_error(recording->writer);
    uint64_t size = writer_size(recording->writer);
    bool is_near = size > recording_data_limit(recording);
    if (is_near && !recording->drops_data)
        writer_add_warning(
            recording->writer, 0,
            recording->has_window
                ? "a call had more data than --max-size leaves room for, so some was not kept"
                : "the trace neared --max-size, so later uploads and module images were not kept");
    recording->drops_data = is_near || (recording->drops_data && !recording->has_window);
    if (size + MARGIN > recording->max_size)
        recording_lose(recording, 0,
                       "the trace reached --max-size, so later calls were not recorded");
    return size + MARGIN <= recording->max_size;
}

// Each key has two places. A new key takes the first, and its occupant moves to the second.
static int64_t *intern(struct recording *recording, const struct call *call, struct digest key)
{
    key.high ^= (uintptr_t)call->api;
    // One handle may stand for two kernels in turn, whose parameters read differently.
    key.low ^= call->kernel;
    struct interned *pair =
        &recording->interned[(key.low ^ key.high >> 4) % INTERNED_SLOTS & ~(uint64_t)1];
    if (digest_equal(pair[1].key, key))
        return &pair[1].id;
    if (!digest_equal(pair[0].key, key)) {
        pair[1] = pair[0];
        pair[0] = (struct interned){key, 0};
    }
    return &pair[0].id;
}

// For the `launches` view. The caller frees the result, which is NULL unless the call is a driver's
// launch whose parameters were recorded.
static char *print_parameters(const struct recording *recording, const struct call *call,
                              const cJSON *arguments)
{
    const declaration_list *declared = map_get_pointer(&recording->declarations, call->kernel);
    const cJSON *bytes = call->api->kind == KIND_LAUNCH ? parameters_bytes(call, arguments) : NULL;
    if (!declared || !bytes)
        return NULL;
    parameter_list parameters = parameters_decode(declared, bytes);
    cJSON *list = parameters_json(&parameters);
    char *json = cJSON_PrintUnformatted(list);
    cJSON_Delete(list);
    free(parameters.items);
    return json;
}

static int64_t store_arguments(struct recording *recording, const struct call *call,
                               const cJSON *arguments)
{
    char *json = cJSON_PrintUnformatted(arguments);
    int64_t *id = intern(recording, call, digest_bytes(json, strlen(json)));
    if (!*id) {
        struct transfer transfer;
        bool moves = transfer_as_made(&transfer, call->api, arguments);
        char *parameters = print_parameters(recording, call, arguments);
        *id = writer_add_arguments(recording->writer, json,
                                   moves ? region_bytes(&transfer.dst.region) : 0,
                                   moves ? transfer_direction(&transfer) : NULL, parameters);
        free(parameters);
    }
    free(json);
    return *id;
}

int64_t recording_arguments(struct recording *recording, const struct call *call,
                            struct bytes entry, struct bytes segments)
{
    // The raw bytes of a call in a loop recur, which saves decoding them.
    struct digest key = digest_bytes(entry.data, entry.size);
    if (segments.size)
        digest_extend(&key, digest_bytes(segments.data, segments.size));
    int64_t id = *intern(recording, call, key);
    if (id)
        return id;
    cJSON *arguments = decode_arguments(call->api, entry, segments);
    id = store_arguments(recording, call, arguments);
    cJSON_Delete(arguments);
    *intern(recording, call, key) = id;
    return id;
}

struct epoch recording_begin_epoch(struct recording *recording)
{
    memset(recording->interned, 0, INTERNED_SLOTS * sizeof(struct interned));
    return writer_begin_epoch(recording->writer);
}

int64_t recording_add_kernel(struct recording *recording, uint64_t key, const char *symbol)
{
    int64_t id = (int64_t)map_get(&recording->kernels, key);
    if (id)
        return id;
    char *name = demangle(symbol);
    id = writer_add_kernel(recording->writer, symbol, name);
    map_set(&recording->kernels, key, id);
    if (id)
        map_set_pointer(&recording->declarations, id, parameters_declared(name));
    free(name);
    return id;
}

const struct api *recording_unknown_api(struct recording *recording, const char *symbol,
                                        enum api_domain domain)
{
    size_t size = strlen(symbol) + 1;
    uint64_t key = hash_bytes(symbol, size, 0);
    struct api *api = map_get_pointer(&recording->unknown_apis, key);
    if (!api) {
        api = allocate(sizeof *api + 2 * size);
        char *variant = memcpy(api + 1, symbol, size);
        char *name = memcpy(variant + size, symbol, size);
        char *suffix = strchr(name + strspn(name, "_"), '_');
        if (suffix)
            *suffix = '\0';
        *api = api_unknown(name, variant, domain);
        map_set_pointer(&recording->unknown_apis, key, api);
    }
    return api;
}

static const struct api *keep_derived(struct recording *recording, const void *key, struct api api)
{
    struct api *kept = memcpy(allocate(sizeof api), &api, sizeof api);
    map_set_pointer(&recording->derived_apis, (uintptr_t)key, kept);
    return kept;
}

const struct api *recording_api_of_nccl(struct recording *recording, const struct api *base)
{
    const struct api *api = map_get_pointer(&recording->derived_apis, (uintptr_t)base);
    return api ? api : keep_derived(recording, base, api_of_nccl(base));
}

const struct api *recording_api_of_collective(struct recording *recording,
                                              enum collective_kind kind)
{
    const char *name = collective_name(kind);
    const struct api *api = map_get_pointer(&recording->derived_apis, (uintptr_t)name);
    return api ? api : keep_derived(recording, name, api_of_collective(name));
}
