// Module images, look-ups and function attributes.
#include <driver_types.h>
#include <string.h>

#include "analysis/explain/inquiry.h"

static bool check_attribute(struct inquiry *inquiry)
{
    const cJSON *arguments = inquiry->inner.arguments;
    const char *attribute = value_text_at(arguments, "attrib");
    const char *kernel = trace_kernel_name(inquiry->trace, inquiry->inner.call.kernel);
    int64_t value =
        (int64_t)value_number_at(arguments, inner_is(inquiry, "cuKernel*") ? "val" : "value");
    if (strstr(attribute, "CARVEOUT") && (value < -1 || value > 100))
        return conclude(inquiry, "function-attribute",
                        "The shared memory carveout of %.*s is set to %" PRId64
                        ". It is a percentage, from 0 to 100.",
                        SHORT_NAME(kernel), value);
    uint64_t fixed = inquiry_fact(inquiry, FACT_STATIC_SHARED);
    uint64_t most = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    if (!strstr(attribute, "MAX_DYNAMIC_SHARED") || !most || sum(value, fixed) <= most)
        return false;
    conclude(inquiry, "shared-memory-too-large",
             "It sets the dynamic shared memory limit of %.*s to %" PRId64
             " bytes. The device has %" PRIu64 " for a block, of which the kernel takes %" PRIu64
             " statically.",
             SHORT_NAME(kernel), value, most, fixed);
    propose(inquiry, &inquiry->inner, inner_is(inquiry, "cuKernel*") ? "val" : "value",
            most - smaller(fixed, most));
    return advise(inquiry, "ask for at most %" PRIu64 " bytes", most - smaller(fixed, most));
}

static void relate_module(const struct reference *reference, void *context)
{
    struct inquiry *inquiry = context;
    struct object object;
    if (reference->handle &&
        trace_handle(inquiry->trace, &inquiry->inner.call, reference->handle, reference->value,
                     &object) &&
        (object.kind == OBJECT_MODULE ||
         (object.kind == OBJECT_FUNCTION && trace_object(inquiry->trace, object.owner, &object))))
        relate(inquiry, object.created, "loaded");
}

static bool check_result(struct inquiry *inquiry)
{
    const struct subject *inner = &inquiry->inner;
    uint64_t major = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    uint64_t minor = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    switch (inquiry->code) {
    case CUDA_ERROR_NOT_FOUND:
        return inner->roles.path[ROLE_NAME] &&
               conclude(inquiry, "name-not-found", "The module has nothing named %s.",
                        value_text_at(inner->arguments, "name")) &&
               advise(inquiry, "declare it extern \"C\", or look up its mangled name");
    case CUDA_ERROR_FILE_NOT_FOUND:
        return conclude(inquiry, "module-file", "The file %s could not be opened.",
                        value_text_at(inner->arguments, inner->roles.path[ROLE_FILE]));
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
        conclude(inquiry, "no-code-for-gpu",
                 "The module has no code for this GPU, whose compute capability is %" PRIu64
                 ".%" PRIu64 ".",
                 major, minor);
        return advise(inquiry, "build it with -arch=sm_%" PRIu64 "%" PRIu64, major, minor);
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        conclude(inquiry, "ptx-too-new",
                 "The module's PTX comes from a newer toolkit than this driver supports.");
        return advise(inquiry, "update the driver, or build it with -arch=sm_%" PRIu64 "%" PRIu64,
                      major, minor);
    case CUDA_ERROR_INVALID_PTX:
        conclude(
            inquiry, "bad-image",
            "The module's PTX does not compile for this GPU, whose compute capability is %" PRIu64
            ".%" PRIu64 ".",
            major, minor);
        return advise(inquiry, "run ptxas on it, and check that the text ends with a null");
    case CUDA_ERROR_INVALID_IMAGE:
        return conclude(inquiry, "bad-image",
                        "The image is not a valid cubin, fatbin or PTX text.");
    default:
        return false;
    }
}

bool explain_module(struct inquiry *inquiry)
{
    if (inquiry->inner.call.api->effect == EFFECT_SET_KERNEL_ATTRIBUTE &&
        code_fits(inquiry, "function-attribute"))
        return check_attribute(inquiry);
    if (check_result(inquiry)) {
        value_each_reference(inquiry->inner.call.api, inquiry->inner.arguments, relate_module,
                             inquiry);
        return true;
    }
    const struct roles *roles = &inquiry->outer.roles;
    int code = inquiry->outer.call.code;
    return roles->path[ROLE_HOST_FUNCTION] && !inquiry->outer.call.kernel &&
           (code == cudaErrorInvalidDeviceFunction || code == cudaErrorInvalidResourceHandle) &&
           conclude(inquiry, "not-a-kernel",
                    "func is 0x%" PRIx64 ", which is not a __global__ function.",
                    roles->value[ROLE_HOST_FUNCTION]);
}
