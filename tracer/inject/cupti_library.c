#include "tracer/inject/cupti_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/paths.h"
#include "tracer/inject/channel.h"
#include "tracer/inject/frameworks/modules.h"

enum { OLDEST_CUPTI = 22 }; // that of CUDA 12.4

// CUpti_SubscriberParams, which headers before CUDA 13 lack.
struct subscriber_names {
    size_t size;
    const char *name;
    char *other_name;
    size_t other_capacity;
};

static void *library;
static CUpti_SubscriberHandle subscriber;
static __typeof__(cuptiEnableCallback) *enable_callback;

static void *finalize;

static CUptiResult on_finalize(void)
{
    channel_note_detachment();
    return ((__typeof__(cuptiFinalize) *)finalize)();
}

static int find_loaded(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    const char *name = strrchr(module->dlpi_name, '/');
    if (!name || strncmp(name, "/libcupti", strlen("/libcupti")) != 0 || strchr(name, '_'))
        return 0;
    *(const char **)path = module->dlpi_name;
    return 1;
}

static int find_runtime(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    const char *name = strrchr(module->dlpi_name, '/');
    if (!name || strncmp(name, "/libcudart.so.", strlen("/libcudart.so.")) != 0)
        return 0;
    *(const char **)path = module->dlpi_name;
    return 1;
}

static int version_of(void *cupti)
{
    __typeof__(cuptiGetVersion) *get_version = cupti ? dlsym(cupti, "cuptiGetVersion") : NULL;
    uint32_t version = 0;
    if (get_version)
        get_version(&version);
    return (int)version;
}

// Loads the CUPTI that was installed with the program's shared CUDA runtime, and gives its path.
static bool load_beside_runtime(char path[PATH_MAX])
{
    // Conda and the wheels of CUDA 13, those of CUDA 12, and a toolkit's two layouts.
    static const char *const folders[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                          "../../../extras/CUPTI/lib64"};
    const char *runtime;
    if (!dl_iterate_phdr(find_runtime, &runtime))
        return false;
    const char *name = strrchr(runtime, '/');
    long major = strtol(name + strlen("/libcudart.so."), NULL, 10);
    for (size_t i = 0; i < LENGTH(folders); i++) {
        snprintf(path, PATH_MAX, "%.*s/%s/libcupti.so.%ld", (int)(name - runtime), runtime,
                 folders[i], major);
        void *cupti = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (version_of(cupti) >= OLDEST_CUPTI)
            return true;
        if (cupti)
            dlclose(cupti);
    }
    return false;
}

static CUptiResult subscribe(CUpti_CallbackFunc callback, struct subscriber_names *names)
{
    CUptiResult (*with_names)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *,
                              struct subscriber_names *) = dlsym(library, "cuptiSubscribe_v2");
    __typeof__(cuptiSubscribe) *plain = dlsym(library, "cuptiSubscribe");
    if (with_names)
        return with_names(&subscriber, callback, NULL, names);
    return plain ? plain(&subscriber, callback, NULL) : CUPTI_ERROR_NOT_COMPATIBLE;
}

bool cupti_subscribe(CUpti_CallbackFunc callback, char *problem, size_t capacity)
{
    const char *path = getenv(ENV_CUPTI);
    char beside[PATH_MAX];
    bool is_settled = dl_iterate_phdr(find_loaded, &path) || getenv(ENV_CUPTI_NAMED);
    if (!is_settled && load_beside_runtime(beside))
        path = beside;
    library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    enable_callback = cupti_find("cuptiEnableCallback");
    __typeof__(cuptiEnableDomain) *enable_domain = cupti_find("cuptiEnableDomain");
    if (!enable_callback || !enable_domain) {
        const char *reason = dlerror();
        snprintf(problem, capacity, "CUPTI could not be loaded (%s). Set %s to its library",
                 reason ? reason : "no path was given", ENV_CUPTI);
        return false;
    }

    char other[256] = "";
    CUptiResult result =
        subscribe(callback, &(struct subscriber_names){sizeof(struct subscriber_names), "cutrace",
                                                       other, sizeof other});
    bool is_named = other[0] && other[0] != '<'; // as in "<not provided>"
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        snprintf(problem, capacity,
                 "CUPTI takes one subscriber, and %s came first. Run without that profiler",
                 is_named ? other : "another tool");
    else if (result != CUPTI_SUCCESS)
        snprintf(problem, capacity,
                 "CUPTI refused with error %d. Set %s to one that matches the driver", result,
                 ENV_CUPTI);
    if (result != CUPTI_SUCCESS)
        return false;
    enable_domain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    enable_domain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    cupti_enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, true);
    modules_hook(path, &(struct hook){"cuptiFinalize", on_finalize, &finalize}, 1);
    return true;
}

void cupti_enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enabled)
{
    enable_callback(enabled, subscriber, domain, id);
}

void *cupti_find(const char *name)
{
    return library ? dlsym(library, name) : NULL;
}

int cupti_version(void)
{
    return version_of(library);
}
