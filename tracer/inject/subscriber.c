#include "tracer/inject/subscriber.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/driver.h"
#include "tracer/inject/activity.h"
#include "tracer/inject/assertions.h"
#include "tracer/inject/capture.h"
#include "tracer/inject/cupti_library.h"
#include "tracer/inject/effects.h"
#include "tracer/inject/facts.h"
#include "tracer/inject/first_call.h"
#include "tracer/inject/frameworks/nccl.h"
#include "tracer/inject/frameworks/torch.h"
#include "tracer/inject/peek.h"
#include "tracer/inject/snapshot.h"
#include "tracer/inject/stacks.h"

enum { MOST_CALLBACK_IDS = 2048 };

static const struct api *apis[2][MOST_CALLBACK_IDS]; // by domain and callback id
static atomic_bool echoes_enabled;

// Set while the tracer runs, so that its own CUDA calls and their log lines stay out of the trace.
static _Thread_local bool busy;
static _Thread_local bool heard_own_call;

void subscriber_pause(bool paused)
{
    busy = paused;
}

static void enable_flagged(unsigned flag, bool enabled)
{
    for (const struct api *api = api_table; api < api_table + api_count; api++) {
        if (api->flags & flag)
            cupti_enable(api->domain == DOMAIN_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API
                                                      : CUPTI_CB_DOMAIN_RUNTIME_API,
                         api->callback_id, enabled);
    }
}

// Once something has failed, reads of the last error show whether the program saw it.
static void enable_echoes(void)
{
    if (!atomic_exchange(&echoes_enabled, true))
        enable_flagged(API_ECHO, true);
}

static void send_entry(struct traced_thread *thread, struct open_call *call,
                       const CUpti_CallbackData *data)
{
    const struct api *api = call->api;
    struct record_enter record = {.stack = thread->depth == 1 ? stacks_capture(thread) : 0,
                                  .context = (uintptr_t)data->context,
                                  .api = api ? api - api_table : UNKNOWN_API,
                                  .domain = call->domain};
    call->is_within_nccl =
        thread->depth > 1 ? call[-1].is_within_nccl : nccl_makes_call(record.stack & STACK_IN_NCCL);
    record.is_nccls = call->is_nccls = call->is_within_nccl && nccl_keeps_to_itself(thread, api);
    const void *parameters = data->functionParams;
    const void *tail = parameters;
    size_t size = 0;
    if (!api && data->functionName) {
        tail = data->functionName;
        size = strnlen(data->functionName, 256);
    } else if (api && api->parameters && parameters) {
        if (api->flags & API_NAMES_FUNCTION)
            call->function = native_role(api, ROLE_FUNCTION, parameters, peek);
        const struct kernel *kernel = kernels_find(thread, call->function);
        record.kernel = kernel ? kernel->key : 0;
        call->parameter_count = kernel ? kernel->count : 0;
        if (!call->is_nccls)
            effects_prepare(thread, call, parameters);
        size = api->parameters->size;
        if (api->flags & API_EXCHANGES) {
            tail = memcpy(thread->scratch, parameters, size);
            size += capture_segments(thread->scratch + size, sizeof thread->scratch - size, api,
                                     parameters, NULL, CAPTURE_ENTRY);
        }
    }
    record.time = clock_now();
    channel_send(thread, RECORD_ENTER, &record, sizeof record, tail, size);
}

static void on_entry(struct traced_thread *thread, enum api_domain domain, uint32_t id,
                     const CUpti_CallbackData *data)
{
    if (thread->depth == MOST_NESTING)
        return;
    if (!thread->depth)
        snapshot_before_call(thread);
    if (domain == DOMAIN_DRIVER && id == CUPTI_DRIVER_TRACE_CBID_cuInit)
        first_call_settle(thread, false);
    struct open_call *call = &thread->open[thread->depth++];
    *call = (struct open_call){.api = id < MOST_CALLBACK_IDS ? apis[domain][id] : NULL,
                               .domain = domain,
                               .callback_id = id};
    send_entry(thread, call, data);
    if (call->api && call->api->parameters && data->functionParams && !call->is_nccls)
        effects_before(thread, call, data->functionParams);
}

// The call's kernel, if all of its parameters are known.
static const struct kernel *find_parameters(struct traced_thread *thread,
                                            const struct open_call *call, int code)
{
    const struct kernel *kernel = kernels_find(thread, call->function);
    if (!kernel || !kernel->is_partial)
        return kernel;
    if (!code && api_role(call->api, ROLE_PARAMETERS))
        channel_send_note(thread, RECORD_WARNING, 0,
                          "the driver did not list a kernel's parameters, so a launch lacks them");
    return NULL;
}

static void on_exit_of_call(struct traced_thread *thread, enum api_domain domain, uint32_t id,
                            const CUpti_CallbackData *data)
{
    // A callback that was enabled during a call reports its exit alone.
    struct open_call *call = thread->depth ? &thread->open[thread->depth - 1] : NULL;
    if (!call || call->domain != domain || call->callback_id != id)
        return;
    const struct api *api = call->api;
    bool has_code = data->functionReturnValue && (!api || api->flags & API_RETURNS_CODE);
    int code = has_code ? *(const int *)data->functionReturnValue : 0;
    struct record_exit record = {clock_now(), code};

    facts_send_devices_once(thread);
    if (code)
        first_call_settle(thread, false);
    if (code && thread->depth == 1 && channel_forked_from())
        channel_send_note(thread, RECORD_FACT, channel_forked_from(), FACT_FORKED_FROM);
    if (code == CUDA_ERROR_ASSERT)
        assertions_send(thread);
    size_t size = 0;
    if (api) {
        activity_after(thread, api, data->correlationId, code);
        effects_after(thread, call, data->functionParams, code, (uintptr_t)data->context);
        const struct kernel *kernel = find_parameters(thread, call, code);
        size = capture_segments(thread->scratch, sizeof thread->scratch, api, data->functionParams,
                                kernel, code ? CAPTURE_FAILURE : CAPTURE_SUCCESS);
    }
    channel_send(thread, RECORD_EXIT, &record, sizeof record, thread->scratch, size);
    thread->depth--;
    if (code && thread->depth && !(api && api->flags & API_PROBE))
        thread->open[thread->depth - 1].nested_failure = true;
    if (code && code != CUDA_ERROR_NOT_READY && domain == DOMAIN_RUNTIME)
        enable_echoes();
    if (!thread->depth)
        snapshot_after_call(thread, code);
}

// A forked process is recorded from the first call that fails in it. Most make none.
static struct traced_thread *join_after_fork(enum api_domain domain, uint32_t id,
                                             const CUpti_CallbackData *data)
{
    static _Thread_local int depth;
    static _Atomic pid_t joined;
    const struct api *api = id < MOST_CALLBACK_IDS ? apis[domain][id] : NULL;
    const char *collector = getenv(ENV_COLLECTOR);
    depth = data->callbackSite == CUPTI_API_ENTER ? depth + 1 : depth - (depth > 0);
    if (depth || !collector || !api || !(api->flags & API_RETURNS_CODE) || api->flags & API_PROBE ||
        !data->functionReturnValue)
        return NULL;
    int code = *(const int *)data->functionReturnValue;
    if (!code || code == CUDA_ERROR_DEINITIALIZED || atomic_exchange(&joined, getpid()) == getpid())
        return NULL;
    stacks_start_again();
    struct traced_thread *thread = channel_open(collector) ? channel_thread() : NULL;
    if (thread) {
        facts_send_process(thread, cupti_version());
        on_entry(thread, domain, id, data);
    }
    return thread;
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain source, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    if (busy) {
        heard_own_call = true;
        return;
    }
    busy = true;
    int program_errno = errno;
    struct traced_thread *thread = channel_thread();
    const CUpti_CallbackData *call = data;
    enum api_domain domain = source == CUPTI_CB_DOMAIN_DRIVER_API ? DOMAIN_DRIVER : DOMAIN_RUNTIME;
    if (!thread && source != CUPTI_CB_DOMAIN_RESOURCE && channel_forked_from())
        thread = join_after_fork(domain, id, call);
    if (thread && source == CUPTI_CB_DOMAIN_RESOURCE)
        effects_of_context_end(thread, (uintptr_t)((const CUpti_ResourceData *)data)->context);
    else if (thread && call->callbackSite == CUPTI_API_ENTER)
        on_entry(thread, domain, id, call);
    else if (thread)
        on_exit_of_call(thread, domain, id, call);
    errno = program_errno;
    busy = false;
}

static void on_log(void *unused, int level, char *message, size_t length)
{
    (void)unused;
    (void)level;
    if (busy)
        return;
    busy = true;
    struct traced_thread *thread = channel_thread();
    static const char sticky[] = "Sticky error";
    if (thread && thread->depth)
        channel_send(thread, RECORD_LOG, &(struct record_note){0}, sizeof(struct record_note),
                     message, strnlen(message, smaller(length, CHUNK_SIZE)));
    else if (thread && memmem(message, length, sticky, sizeof sticky - 1))
        enable_echoes(); // a hot query was the first to meet a fault
    busy = false;
}

static void subscribe_to_log(void)
{
    CUresult (*subscribe)(__typeof__(on_log) *, void *, void **) =
        dlsym(driver.library, "cuLogsRegisterCallback");
    void *handle;
    if (subscribe)
        subscribe(on_log, NULL, &handle);
}

// CUPTI cannot report the call that it is started in.
static void fill_in_first_call(struct traced_thread *thread)
{
    CUpti_CallbackData data = {.functionParams = &(cuInit_params){0}};
    on_entry(thread, DOMAIN_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuInit, &data);
    channel_send(thread, RECORD_EXIT, &(struct record_exit){clock_now(), 0},
                 sizeof(struct record_exit), NULL, 0);
    thread->depth--;
    snapshot_after_call(thread, CUDA_SUCCESS);
    first_call_start();
}

// Nothing tells a subscriber that CUPTI was shut down, so the tracer listens for a call of its own.
static void on_process_exit(void)
{
    channel_note_exit();
    struct traced_thread *thread = busy ? NULL : channel_thread();
    if (!thread || thread->depth || channel_forked_from())
        return;
    busy = true;
    first_call_settle(thread, true);
    heard_own_call = false;
    if (driver.cuDeviceGetCount(&(int){0}) == CUDA_SUCCESS && !heard_own_call)
        channel_note_detachment();
    busy = false;
}

void subscriber_start(struct traced_thread *thread, bool all_calls, bool gpu_times)
{
    busy = true;
    for (const struct api *api = api_table; api < api_table + api_count; api++)
        apis[api->domain][api->callback_id] = api;
    char problem[512];
    const char *missing = driver_load();
    snprintf(problem, sizeof problem, "%s", missing ? missing : "");
    bool subscribed = !missing && cupti_subscribe(on_callback, problem, sizeof problem);
    facts_send_process(thread, cupti_version());
    if (subscribed) {
        if (!all_calls)
            enable_flagged(API_HOT, false);
        if (!stacks_start())
            channel_send_note(
                thread, RECORD_WARNING, 0,
                "libunwind.so.8 was not found, so calls have no native stack. Install libunwind8");
        if (gpu_times)
            activity_start(thread);
        subscribe_to_log();
        assertions_start();
        torch_attach(thread);
        fill_in_first_call(thread);
        atexit(on_process_exit);
    } else {
        channel_send_note(thread, RECORD_PROBLEM, 0, problem);
    }
    busy = false;
}
