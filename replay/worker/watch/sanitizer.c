#include "replay/worker/watch/sanitizer.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/fatal.h"
#include "base/map.h"
#include "base/paths.h"
#include "replay/worker/footprints/scan.h"

// The part of the API that is used. Its headers are in none of the packages that a build needs.
enum { DOMAIN_RESOURCE = 3, CONTEXT_ENDING = 4, MODULE_LOADED = 9 };
enum { DOMAIN_LAUNCH = 5, LAUNCH_BEGIN = 1 };

struct module_data {
    CUcontext context;
    CUmodule module;
    size_t size;
    const char *cubin;
};

struct launch_data {
    CUcontext context;
    CUstream stream;
    void *stream_handle;
    CUmodule module;
    CUfunction function;
    const char *symbol;
};

static struct {
    int (*subscribe)(void **subscriber, void (*)(void *, int, uint32_t, const void *), void *);
    int (*enable)(uint32_t enabled, void *subscriber, int domain, uint32_t id);
    int (*add_patches)(const void *image, CUcontext context);
    int (*patch_instructions)(int kind, CUmodule module, const char *patch);
    int (*patch_module)(CUmodule module);
    int (*set_data)(CUfunction function, CUdeviceptr data);
    int (*find_function)(CUmodule module, const char *name, uint64_t *pc, uint64_t *size);
} api;

// From patches.cu and footprints/table.cu. Without nvcc, a build has none.
extern const unsigned char watch_patches[], footprint_patches[];
extern const int watch_patches_major;

struct cubin {
    size_t size;
    char bytes[];
};

// The second set of patches has only the first two.
static const struct {
    int kind;
    const char *name;
} patches[] = {{3, "on_global"}, {14, "on_async_copy"}, {4, "on_shared"},
               {5, "on_local"},  {9, "on_call"},        {11, "on_malloc"}};
enum { FOOTPRINT_PATCHES = 2 };

static void *subscriber;
static bool patches_all;
static struct map cubins;   // by module, if they have source lines
static struct map contexts; // that hold the patches
static struct map loads;    // a patched module to its number
static struct map traits;   // of kernels, by their symbol and that number
static CUmodule launched;
static struct sight sight;
static CUdeviceptr launch_data;

int sanitizer_patches_major(void)
{
    return watch_patches_major;
}

const char *sanitizer_load(char **path)
{
    *path = NULL;
    if (!watch_patches_major)
        return "this cutrace was built without nvcc. Build it with a whole CUDA toolkit";
    *path = path_of_unversioned_library("sanitizer-public", ENV_SANITIZER);
    void *library = *path ? dlopen(*path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (library) {
        api.subscribe = dlsym(library, "sanitizerSubscribe");
        api.enable = dlsym(library, "sanitizerEnableCallback");
        api.add_patches = dlsym(library, "sanitizerAddPatches");
        api.patch_instructions = dlsym(library, "sanitizerPatchInstructions");
        api.patch_module = dlsym(library, "sanitizerPatchModule");
        api.set_data = dlsym(library, "sanitizerSetCallbackData");
        api.find_function = dlsym(library, "sanitizerGetFunctionPcAndSize");
    }
    if (api.subscribe && api.enable && api.add_patches && api.patch_instructions &&
        api.patch_module && api.set_data && api.find_function)
        return NULL;
    free(*path);
    *path = NULL;
    return "NVIDIA's Sanitizer API was not found. Install the CUDA toolkit or pip's "
           "nvidia-cuda-sanitizer-api, or set " ENV_SANITIZER " to a libsanitizer-public.so";
}

static bool patch_module(CUmodule module, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (api.patch_instructions(patches[i].kind, module, patches[i].name))
            return false;
    }
    return !api.patch_module(module);
}

static void keep_lines(const struct module_data *loaded)
{
    static const char section[] = ".debug_line";
    free(map_get_pointer(&cubins, (uintptr_t)loaded->module));
    map_remove(&cubins, (uintptr_t)loaded->module);
    if (!memmem(loaded->cubin, loaded->size, section, sizeof section))
        return;
    struct cubin *cubin = allocate(sizeof *cubin + loaded->size);
    cubin->size = loaded->size;
    memcpy(cubin->bytes, loaded->cubin, loaded->size);
    map_set_pointer(&cubins, (uintptr_t)loaded->module, cubin);
}

static uint64_t key_of(const char *symbol, CUmodule module)
{
    return hash_bytes(symbol, strlen(symbol), map_get(&loads, (uintptr_t)module));
}

static void note_traits(const char *symbol, unsigned found, void *module)
{
    map_set(&traits, key_of(symbol, module), found);
}

static void patch_loaded(const struct module_data *loaded)
{
    static uint64_t count;
    map_remove(&loads, (uintptr_t)loaded->module);
    if (memmem(loaded->cubin, loaded->size, SCAN_KERNEL, sizeof SCAN_KERNEL))
        return;
    if (!map_get(&contexts, (uintptr_t)loaded->context)) {
        map_set(&contexts, (uintptr_t)loaded->context, true);
        api.add_patches(footprint_patches, loaded->context);
    }
    if (!patch_module(loaded->module, FOOTPRINT_PATCHES))
        return;
    map_set(&loads, (uintptr_t)loaded->module, ++count);
    opcodes_visit_kernels(loaded->cubin, loaded->size, note_traits, loaded->module);
}

static void on_launch(const struct launch_data *launch)
{
    bool is_patched = !patches_all || map_get(&loads, (uintptr_t)launch->module);
    if (!is_patched || api.set_data(launch->function, launch_data) || !launch_data)
        return;
    launched = launch->module;
    if (patches_all)
        sight = (struct sight){.is_patched = true,
                               .traits = map_get(&traits, key_of(launch->symbol, launched))};
}

static void on_event(void *unused, int domain, uint32_t id, const void *data)
{
    (void)unused;
    // The library also reports events that were not asked for.
    if (domain == DOMAIN_LAUNCH && id == LAUNCH_BEGIN && (launch_data || patches_all))
        on_launch(data);
    const struct module_data *resource = data;
    if (domain == DOMAIN_RESOURCE && id == CONTEXT_ENDING)
        map_remove(&contexts, (uintptr_t)resource->context);
    if (domain != DOMAIN_RESOURCE || id != MODULE_LOADED || !resource->cubin)
        return;
    keep_lines(resource);
    if (patches_all)
        patch_loaded(resource);
}

bool sanitizer_subscribe(void)
{
    return !api.subscribe(&subscriber, on_event, NULL) &&
           !api.enable(1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
}

// Patching from a launch's callback would hang.
bool sanitizer_patch(CUfunction function, CUdeviceptr data)
{
    if (driver.cuFuncLoad(function) || driver.cuFuncGetModule(&launched, function) ||
        api.add_patches(watch_patches, NULL) || !patch_module(launched, LENGTH(patches)))
        return false;
    launch_data = data;
    return !api.enable(1, subscriber, DOMAIN_LAUNCH, LAUNCH_BEGIN);
}

bool sanitizer_patch_all(void)
{
    patches_all = true;
    return !api.enable(1, subscriber, DOMAIN_RESOURCE, CONTEXT_ENDING) &&
           !api.enable(1, subscriber, DOMAIN_LAUNCH, LAUNCH_BEGIN);
}

void sanitizer_begin_launch(CUdeviceptr table)
{
    launch_data = table;
    sight = (struct sight){0};
}

struct sight sanitizer_end_launch(void)
{
    launch_data = 0;
    return sight;
}

static bool locate(const char *function, uint64_t *start, uint64_t *size)
{
    return !api.find_function(launched, function, start, size);
}

bool sanitizer_find_line(uint64_t pc, struct source_line *line)
{
    const struct cubin *cubin = map_get_pointer(&cubins, (uintptr_t)launched);
    if (!cubin)
        return false;
    char *copy = memcpy(allocate(cubin->size), cubin->bytes, cubin->size);
    bool found = lines_find(copy, cubin->size, locate, pc, line);
    free(copy);
    return found;
}
