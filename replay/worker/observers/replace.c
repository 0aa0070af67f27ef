// Puts kernels from files in the place of recorded ones. Its settings are a list of NAME=FILE.
#include <string.h>

#include "analysis/model/accesses.h"
#include "analysis/model/kernels.h"
#include "base/numbers.h"
#include "replay/worker/contents.h"
#include "replay/worker/graphs.h"
#include "replay/worker/observer.h"

struct replacement {
    char *name;
    const char *file;
    CUlibrary library;
};

// For one kernel of the trace.
struct choice {
    struct replacement *replacement; // or NULL
    CUkernel kernel;
    bool copies_variables; // around the current launch
};

struct state {
    VECTOR(struct replacement) replacements;
    struct map choices; // by kernel
    struct map bound;   // the handles that belong to replacements
};

static void start(struct observation *observation)
{
    struct state *state = observation->state;
    const cJSON *item;
    cJSON_ArrayForEach (item, observation->request.settings) {
        char *name = duplicate(value_text_at(item, ""));
        char *file = name;
        strsep(&file, "=");
        PUSH(&state->replacements, (struct replacement){.name = name, .file = file});
    }
}

// The kernel with the same symbol, or else the only one with that name, or else the only one.
static CUkernel find_kernel(struct replacement *replacement, const char *symbol)
{
    int result = replacement->library
                     ? CUDA_SUCCESS
                     : (int)driver.cuLibraryLoadFromFile(&replacement->library, replacement->file,
                                                         NULL, NULL, 0, NULL, NULL, 0);
    unsigned count = 0;
    result = result ? result : (int)driver.cuLibraryGetKernelCount(&count, replacement->library);
    CUkernel *kernels = allocate((count + 1) * sizeof(CUkernel));
    result = result || !count
                 ? result
                 : (int)driver.cuLibraryEnumerateKernels(kernels, count, replacement->library);
    if (!result && !count)
        result = CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (result)
        die(STATUS_BAD_INPUT,
            "cannot load %s: %s. Give a cubin, a fatbin or PTX that suits this GPU",
            replacement->file, api_result_name(DOMAIN_DRIVER, result));
    CUkernel found = count == 1 ? kernels[0] : NULL;
    unsigned namesakes = 0;
    for (unsigned i = 0; i < count; i++) {
        const char *own = "";
        driver.cuKernelGetName(&own, kernels[i]);
        if (strcmp(own, symbol) == 0) {
            found = kernels[i];
            break;
        }
        if (kernel_is_named(own, replacement->name))
            found = namesakes++ ? NULL : kernels[i];
    }
    free(kernels);
    if (!found)
        die(STATUS_BAD_INPUT, "%s has %s kernel %s. It needs one with the symbol %s",
            replacement->file, namesakes ? "more than one" : "no", replacement->name, symbol);
    return found;
}

// Their types for a C++ kernel, if `with_types`, and else their sizes. The caller frees the text.
static char *list_parameters(CUfunction function, bool with_types)
{
    struct text list = {0};
    const char *symbol = "";
    driver.cuFuncGetName(&symbol, function);
    char *signature = demangle(symbol);
    size_t offset;
    size_t size;
    text_add(&list, "%s", with_types ? signature + function_name_length(signature) : "(");
    for (size_t i = 0; !with_types && !driver.cuFuncGetParamInfo(function, i, &offset, &size); i++)
        text_add(&list, "%s%zu bytes", i ? ", " : "", size);
    text_add(&list, "%s", with_types ? "" : ")");
    free(signature);
    return list.data;
}

static void check_parameters(const struct replacement *replacement, CUfunction old, CUfunction new)
{
    for (int with_types = 1; with_types >= 0; with_types--) {
        char *recorded = list_parameters(old, with_types);
        char *given = list_parameters(new, with_types);
        if (*recorded && *given && strcmp(recorded, given) != 0)
            die(STATUS_BAD_INPUT,
                "%s in %s takes %s, and the recorded kernel takes %s. A replacement needs the same "
                "parameters",
                replacement->name, replacement->file, given, recorded);
        free(recorded);
        free(given);
    }
}

static struct choice *choose(struct state *state, struct trace *trace, int64_t kernel)
{
    struct choice *choice = map_get_pointer(&state->choices, kernel);
    if (choice)
        return choice;
    choice = allocate(sizeof *choice);
    map_set_pointer(&state->choices, kernel, choice);
    const char *symbol = trace_kernel_symbol(trace, kernel);
    EACH (replacement, &state->replacements) {
        if (kernel_is_named(symbol, replacement->name))
            *choice = (struct choice){.replacement = replacement,
                                      .kernel = find_kernel(replacement, symbol)};
    }
    return choice;
}

// A replacement has variables of its own, so those that the program uses are copied to and fro.
static void copy_variables(struct worker *worker, const struct step *step,
                           const struct choice *choice, bool back)
{
    struct trace *trace = worker->trace;
    uint64_t stream = api_stream(step->call.api, trace_role(trace, &step->call, ROLE_STREAM));
    pointer_list globals = {0};
    accesses_add_globals(trace, &step->call, &step->call, &globals);
    EACH (global, &globals) {
        CUdeviceptr own;
        size_t size;
        CUdeviceptr original = contents_locate(worker, step, global->value);
        __typeof__(cuLibraryGetGlobal) *look_up = global->object.kind == OBJECT_MANAGED
                                                      ? driver.cuLibraryGetManaged
                                                      : driver.cuLibraryGetGlobal;
        if (!look_up(&own, &size, choice->replacement->library, global->object.name))
            driver.cuMemcpyAsync(back ? original : own, back ? own : original,
                                 smaller(size, global->object.size), worker_stream(worker, stream));
    }
    free(globals.items);
}

static void before(struct observation *observation, struct step *step)
{
    struct state *state = observation->state;
    struct worker *worker = observation->worker;
    const struct call *call = step->replaced.id ? &step->replaced : &step->call;
    if (!step->issued || !call->kernel || !api_role(call->api, ROLE_FUNCTION))
        return;
    struct choice *choice = choose(state, worker->trace, call->kernel);
    if (!choice->replacement)
        return;
    uint64_t recorded = trace_role(worker->trace, call, ROLE_FUNCTION);
    uint64_t actual = handles_translate(&worker->addresses, OBJECT_FUNCTION, recorded);
    CUfunction old = map_get(&state->bound, actual) ? NULL : graphs_function(worker, call);
    CUfunction new;
    if (old) {
        int result = driver.cuKernelGetFunction(&new, choice->kernel);
        if (result)
            die(STATUS_BAD_INPUT, "cannot load %s: %s. Build it for this GPU",
                choice->replacement->file, api_result_name(DOMAIN_DRIVER, result));
        check_parameters(choice->replacement, old, new);
        actual = actual == (uintptr_t)old ? (uintptr_t)new : (uintptr_t)choice->kernel;
        handles_bind(&worker->addresses, OBJECT_FUNCTION, recorded, actual);
        map_set(&state->bound, actual, true);
    }
    choice->copies_variables = step->call.api->kind == KIND_LAUNCH && !step->replaced.id;
    // What the host wrote to a managed variable must be there first.
    if (step_follows_host(step) && step_is_work(worker, step))
        contents_prepare(worker, step);
    if (choice->copies_variables)
        copy_variables(worker, step, choice, false);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    struct state *state = observation->state;
    struct choice *choice = map_get_pointer(&state->choices, step->call.kernel);
    if (choice && choice->copies_variables && !result)
        copy_variables(observation->worker, step, choice, true);
    if (choice)
        choice->copies_variables = false;
}

OBSERVER(.name = "replace", .state_size = sizeof(struct state), .start = start, .before = before,
         .after = after);
