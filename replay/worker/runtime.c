#include "replay/worker/runtime.h"

#include <dlfcn.h>
#include <string.h>

#include "analysis/model/edits.h"
#include "base/paths.h"
#include "replay/worker/modules.h"

int runtime_major(int driver_version)
{
    bool is_driver_older = driver_version && driver_version < api_cuda_version;
    return (is_driver_older ? driver_version : api_cuda_version) / 1000;
}

void *runtime_library(struct worker *worker)
{
    if (worker->runtime)
        return worker->runtime;
    int major = runtime_major(worker->exchange.progress->driver_version);
    char *path = path_of_cuda_library("cudart", major, ENV_RUNTIME, NULL);
    worker->runtime = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    free(path);
    if (!worker->runtime)
        worker_refuse(worker,
                      "it needs the CUDA runtime (libcudart.so.%d). Install the toolkit, or set %s "
                      "to the library",
                      major, ENV_RUNTIME);
    return worker->runtime;
}

// Does what nvcc's start-up code does for a __device__ variable, and returns its host stand-in.
static void *register_symbol(struct worker *worker, const struct object *global)
{
    void *variable = map_get_pointer(&worker->symbols, global->id);
    if (variable)
        return variable;
    void *library = runtime_library(worker);
    void **(*begin)(void *) = dlsym(library, "__cudaRegisterFatBinary");
    void (*add)(void **, void *, const char *, const char *, int, size_t, int, int) =
        dlsym(library, "__cudaRegisterVar");
    void (*end)(void **) = dlsym(library, "__cudaRegisterFatBinaryEnd");
    // The runtime keeps the image and the variable for good.
    struct image *image =
        image_read(worker->trace, trace_root_owner(worker->trace, *global).created);
    if (!begin || !add || !end || !image->code)
        worker_refuse(worker, "its symbol %s cannot be registered with this runtime", global->name);
    variable = image; // any address of its own will do
    void **fatbin = begin(&image->wrapper);
    add(fatbin, variable, global->name, global->name, 0, global->size, 0, 0);
    end(fatbin);
    map_set_pointer(&worker->symbols, global->id, variable);
    return variable;
}

// Sets the member `name` of the struct that holds the argument with a role, or that argument
// itself.
static void set_beside(const struct api *api, void *parameters, enum role role, const char *name,
                       uint64_t value)
{
    const struct api_role *place = api_role(api, role);
    const struct api_type *type = api->parameters;
    char *record = parameters;
    for (uint8_t i = 0; record && i + 1 < place->depth; i++) {
        const struct api_field *field = &type->fields[place->steps[i]];
        record += field->offset;
        record = field->type->element ? (char *)native_load(field->type, record) : record;
        type = api_innermost(field->type);
    }
    for (uint32_t i = 0; record && i < type->count; i++) {
        const struct api_field *field = &type->fields[i];
        if (name ? strcmp(field->name, name) == 0 : i == place->steps[place->depth - 1])
            native_store(field->type, record + field->offset, value);
    }
}

void runtime_adapt(struct worker *worker, const struct step *step,
                   const struct translator *translator)
{
    const struct api *api = step->call.api;
    const struct roles *roles = &step->roles;
    struct object global;
    if (roles->path[ROLE_SYMBOL] &&
        trace_symbol(worker->trace, &step->call, roles->value[ROLE_SYMBOL], &global))
        set_beside(api, worker->parameters, ROLE_SYMBOL, NULL,
                   (uintptr_t)register_symbol(worker, &global));
    if (!roles->path[ROLE_HOST_FUNCTION] || !step->replaced.id)
        return;
    // The runtime takes a driver's kernel handle in place of a host function.
    const struct api *inner = step->replaced.api;
    void *of_driver = encode_call(&worker->encoder, translator, inner, step->replaced_arguments);
    // For a node it gave the driver a function too, which it would not take back.
    uint64_t kernel =
        handles_translate(&worker->addresses, OBJECT_FUNCTION,
                          value_number_at(step->replaced_arguments, "nodeParams.kern"));
    set_beside(api, worker->parameters, ROLE_HOST_FUNCTION, NULL,
               kernel ? kernel : native_role(inner, ROLE_FUNCTION, of_driver, read_directly));
    set_beside(api, worker->parameters, ROLE_HOST_FUNCTION,
               api->kind == KIND_LAUNCH ? "args" : "kernelParams",
               native_role(inner, ROLE_PARAMETERS, of_driver, read_directly));
}

static uint64_t actual_address(struct worker *worker, const struct step *step,
                               const struct transfer_side *side)
{
    struct object global;
    if (side->space == SPACE_SYMBOL &&
        trace_symbol(worker->trace, &step->call, side->base, &global))
        return addresses_translate(&worker->addresses, &global, global.value + side->x);
    return addresses_translate(&worker->addresses, plan_object_at(worker->plan, side->base),
                               side->base);
}

int runtime_copy_symbol(struct worker *worker, const struct step *step)
{
    struct transfer transfer;
    transfer_describe(&transfer, &step->roles);
    CUstream stream = worker_stream(worker, step_stream(step));
    int result = driver.cuMemcpyAsync(actual_address(worker, step, &transfer.dst),
                                      actual_address(worker, step, &transfer.src),
                                      transfer.dst.region.width, stream);
    return result || step->call.api->flags & API_ASYNC ? result
                                                       : (int)driver.cuStreamSynchronize(stream);
}
