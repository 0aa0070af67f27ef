#include "replay/worker/issue.h"

#include <dlfcn.h>
#include <inttypes.h>

#include "replay/worker/host_memory.h"
#include "replay/worker/runtime.h"

enum { MOST_ENCODED_LAUNCHES = 4096 };

struct attempt {
    struct worker *worker;
    const struct step *step;
    const uint64_t *twins;
};

static uint64_t translate_address(void *context, uint64_t recorded)
{
    const struct attempt *attempt = context;
    const struct step *step = attempt->step;
    if (recorded == attempt->worker->substitute.recorded)
        return attempt->worker->substitute.actual;
    const struct object *object = plan_object_at(attempt->worker->plan, recorded);
    for (size_t i = 0; object && attempt->twins && i < step->twins.count; i++) {
        uint64_t offset = recorded - object->value;
        if (step->twins.items[i].object == object)
            return attempt->twins[i] +
                   (attempt->worker->twin_is_one_page ? offset % PAGE_BYTES : offset);
    }
    return addresses_translate(&attempt->worker->addresses, object, recorded);
}

static uint64_t translate_handle(void *context, enum object_kind kind, uint64_t recorded)
{
    static const uint64_t not_an_object[512];
    const struct attempt *attempt = context;
    if (recorded == attempt->worker->substitute.recorded)
        return attempt->worker->substitute.actual;
    uint64_t actual = handles_translate(&attempt->worker->addresses, kind, recorded);
    if (actual || !recorded)
        return actual;
    if (attempt->step->call.code || attempt->step->edited)
        return kind == OBJECT_TEXTURE || kind == OBJECT_SURFACE ? recorded
                                                                : (uintptr_t)not_an_object;
    worker_refuse(attempt->worker,
                  "no recorded call returned its %s 0x%" PRIx64
                  "; a library may have got it by a private path",
                  object_kind_name(kind), recorded);
}

static void patch_parameter(void *context, void *bytes, size_t size)
{
    const struct attempt *attempt = context;
    struct worker *worker = attempt->worker;
    addresses_patch(&worker->addresses, plan_memory(worker->plan), attempt->step->now, bytes, size);
    addresses_patch_handles(&worker->addresses, bytes, size);
}

static void bind_handle(void *context, enum object_kind kind, uint64_t recorded, uint64_t actual)
{
    handles_bind(&((struct attempt *)context)->worker->addresses, kind, recorded, actual);
}

static api_function find_function(struct worker *worker, const struct api *api)
{
    void *function = map_get_pointer(&worker->functions, (uintptr_t)api);
    if (function)
        return (api_function)function;
    function =
        dlsym(api->domain == DOMAIN_DRIVER ? driver.library : runtime_library(worker), api->symbol);
    if (!function || !api->invoke)
        worker_refuse(worker, "%s is unknown to this %s", api->symbol,
                      !function ? "driver or runtime" : "build of cutrace");
    map_set_pointer(&worker->functions, (uintptr_t)api, function);
    return (api_function)function;
}

static int invoke(struct attempt *attempt)
{
    struct worker *worker = attempt->worker;
    const struct step *step = attempt->step;
    const struct api *api = step->call.api;
    struct translator translator = {.address = translate_address,
                                    .handle = translate_handle,
                                    .parameter = patch_parameter,
                                    .bind = bind_handle,
                                    .callback = host_memory_callback,
                                    .context = attempt,
                                    .devices = &worker->devices};
    api_function function = find_function(worker, api);
    worker->parameters = encode_call(&worker->encoder, &translator, api, step->arguments);
    if (worker->encoder.unreadable)
        worker_refuse(
            worker,
            "this build of cutrace does not know its %s. Build it with a newer CUDA toolkit",
            worker->encoder.unreadable->spelling);
    if (api->domain == DOMAIN_RUNTIME)
        runtime_adapt(worker, step, &translator);
    int result = api->invoke(function, worker->parameters);
    if (!result && !step->call.code)
        encode_bind_outputs(&translator, api, step->arguments, worker->parameters);
    return result;
}

// A loop repeats its launches, so their encodings are kept.
static int launch(struct attempt *attempt)
{
    struct worker *worker = attempt->worker;
    const struct call *call = &attempt->step->call;
    uint64_t key = (uint64_t)call->arguments * api_count + (call->api - api_table);
    void *parameters = map_get_pointer(&worker->launches, key);
    if (parameters)
        return call->api->invoke(find_function(worker, call->api), parameters);
    if (worker->launches.count == MOST_ENCODED_LAUNCHES)
        issue_forget_encodings(worker);
    int result = invoke(attempt);
    map_set_pointer(&worker->launches, key, worker->parameters);
    return result;
}

// The program saw this work finished, so the replay waits for it and asks again.
static int wait_and_repeat(struct attempt *attempt)
{
    struct worker *worker = attempt->worker;
    const struct roles *roles = &attempt->step->roles;
    uint64_t event = handles_translate(&worker->addresses, OBJECT_EVENT, roles->value[ROLE_EVENT]);
    if (roles->path[ROLE_STREAM])
        driver.cuStreamSynchronize(worker_stream(worker, step_stream(attempt->step)));
    else if (event)
        driver.cuEventSynchronize((CUevent)event);
    else
        driver.cuCtxSynchronize();
    return invoke(attempt);
}

int issue_call(struct worker *worker, const struct step *step, const uint64_t *twins)
{
    struct attempt attempt = {.worker = worker, .step = step, .twins = twins};
    if (step->plain_launch)
        return launch(&attempt);
    int result = invoke(&attempt);
    bool too_early = result == CUDA_ERROR_NOT_READY && step->call.code != CUDA_ERROR_NOT_READY;
    return too_early ? wait_and_repeat(&attempt) : result;
}

void issue_forget_encodings(struct worker *worker)
{
    map_free(&worker->launches, NULL);
    encoder_reset(&worker->encoder);
}
