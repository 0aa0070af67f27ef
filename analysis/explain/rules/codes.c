// The error codes that each mistake gives. A call may have a mistake and fail for another reason
// first, so a rule applies only to its own codes. They are those that NVIDIA's headers give for the
// mistake, and those that tests/cases has seen.
#include <driver_types.h>
#include <string.h>

#include "analysis/explain/inquiry.h"

enum {
    VALUE = CUDA_ERROR_INVALID_VALUE,
    HANDLE = CUDA_ERROR_INVALID_HANDLE,
    POINTER = cudaErrorInvalidDevicePointer,
    PITCH = cudaErrorInvalidPitchValue,
    UNREGISTERED = CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
    CONFIGURATION = cudaErrorInvalidConfiguration,
    RESOURCES = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    COOPERATIVE = CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
    CLUSTER = CUDA_ERROR_INVALID_CLUSTER_SIZE,
    CONTEXT = CUDA_ERROR_INVALID_CONTEXT,
    CONTEXT_ENDED = CUDA_ERROR_CONTEXT_IS_DESTROYED,
};

static const struct {
    const char *kind;
    int codes[5];
} rules[] = {
    {"allocation-too-small", {VALUE}},
    {"pointer-past-allocation", {VALUE, POINTER}},
    {"use-after-free", {VALUE, POINTER, UNREGISTERED}},
    {"use-after-context-end", {VALUE, POINTER, UNREGISTERED}},
    {"host-pointer", {VALUE, POINTER}},
    {"unknown-address", {VALUE, POINTER}},
    {"null-pointer", {VALUE, POINTER}},
    {"null-after-failed-allocation", {VALUE, POINTER}},
    {"null-output", {VALUE}},
    {"size-wrapped", {VALUE, PITCH, CUDA_ERROR_OUT_OF_MEMORY}},

    {"copy-arguments-swapped", {VALUE, cudaErrorInvalidMemcpyDirection}},
    {"copy-direction", {VALUE, cudaErrorInvalidMemcpyDirection}},
    {"copy-past-array", {VALUE}},
    {"copy-past-mapping", {VALUE}},
    {"symbol-too-small", {VALUE}},
    {"not-a-symbol", {cudaErrorInvalidSymbol}},
    {"pitch-below-width", {VALUE, PITCH}},
    {"pitch-too-large", {VALUE, PITCH}},
    {"slice-below-height", {VALUE, PITCH}},
    {"memset-misaligned", {VALUE}},

    {"out-of-memory", {CUDA_ERROR_OUT_OF_MEMORY}},
    {"larger-than-device", {CUDA_ERROR_OUT_OF_MEMORY}},
    {"allocation-empty", {VALUE}},
    {"pitch-element-size", {VALUE}},
    {"double-free", {VALUE, POINTER, UNREGISTERED}},
    {"free-interior-pointer", {VALUE, POINTER, UNREGISTERED}},
    {"free-wrong-function", {VALUE, POINTER, UNREGISTERED}},
    {"register-overlap", {VALUE, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED}},
    {"register-nothing", {VALUE}},
    {"not-registered", {VALUE, UNREGISTERED}},
    {"not-pinned", {VALUE}},
    {"not-managed", {VALUE}},

    {"vmm-granularity", {VALUE}},
    {"vmm-not-reserved", {VALUE}},
    {"vmm-past-reservation", {VALUE}},
    {"vmm-still-mapped", {VALUE, CUDA_ERROR_ALREADY_MAPPED}},
    {"vmm-partly-mapped", {VALUE, CUDA_ERROR_NOT_MAPPED}},
    {"vmm-map-size", {VALUE, CUDA_ERROR_NOT_SUPPORTED}},

    {"launch-empty", {VALUE, CONFIGURATION, CLUSTER}},
    {"grid-too-large", {VALUE, CONFIGURATION}},
    {"block-too-large", {VALUE, CONFIGURATION, COOPERATIVE}},
    {"launch-bounds", {VALUE, CONFIGURATION, RESOURCES, COOPERATIVE}},
    {"too-many-registers", {RESOURCES}},
    {"shared-memory-limit", {VALUE, CONFIGURATION, RESOURCES, COOPERATIVE}},
    {"shared-memory-too-large", {VALUE, CONFIGURATION, RESOURCES, COOPERATIVE}},
    {"grid-not-multiple-of-cluster", {VALUE, CLUSTER}},
    {"cluster-too-large", {CLUSTER}},
    {"cluster-mismatch", {VALUE, CLUSTER}},
    {"cooperative-too-large", {COOPERATIVE}},
    {"launch-parameters", {VALUE}},
    {"function-attribute", {VALUE}},
    {"not-a-kernel", {HANDLE, cudaErrorInvalidDeviceFunction}},
    {"name-not-found", {CUDA_ERROR_NOT_FOUND}},
    {"no-code-for-gpu", {CUDA_ERROR_NO_BINARY_FOR_GPU}},
    {"ptx-too-new", {CUDA_ERROR_UNSUPPORTED_PTX_VERSION}},
    {"bad-image", {CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_PTX}},
    {"module-file", {CUDA_ERROR_FILE_NOT_FOUND}},

    {"no-such-device", {CUDA_ERROR_NO_DEVICE, CUDA_ERROR_INVALID_DEVICE}},
    {"no-context", {CONTEXT, CONTEXT_ENDED}},
    {"context-ended", {CONTEXT, CONTEXT_ENDED}},
    {"handle-destroyed", {VALUE, HANDLE, CONTEXT, CONTEXT_ENDED, cudaErrorInvalidDeviceFunction}},
    {"handle-of-other-context", {HANDLE}},
    {"unknown-handle", {VALUE, HANDLE, CONTEXT, CONTEXT_ENDED, cudaErrorInvalidDeviceFunction}},
    {"bad-flags", {VALUE}},
    {"event-untimed", {HANDLE}},
    {"event-not-recorded", {HANDLE}},

    {"call-during-capture", {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED}},
    {"capture-invalidated", {CUDA_ERROR_STREAM_CAPTURE_INVALIDATED}},
    {"capture-legacy-stream",
     {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT}},
    {"capture-unjoined", {CUDA_ERROR_STREAM_CAPTURE_UNJOINED}},
    {"capture-crossing", {CUDA_ERROR_STREAM_CAPTURE_ISOLATION, CUDA_ERROR_STREAM_CAPTURE_MERGE}},
    {"capture-ended-elsewhere",
     {CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD}},
    {"capture-state", {CUDA_ERROR_ILLEGAL_STATE}},
    {"event-captured", {CUDA_ERROR_CAPTURED_EVENT}},
    {"graph-update", {CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE}},

    {"texture-alignment", {VALUE}},
    {"texture-too-large", {VALUE}},
    {"texture-format",
     {VALUE, cudaErrorInvalidChannelDescriptor, cudaErrorInvalidFilterSetting,
      cudaErrorInvalidNormSetting}},
    {"array-not-for-surfaces", {VALUE}},
    {"tensor-map-alignment", {VALUE}},
    {"tensor-map-range", {VALUE}},
    {"tensor-map-swizzle", {VALUE}},

    {"ipc-own-handle", {VALUE, HANDLE, CONTEXT}},
    {"ipc-memory-freed", {VALUE, HANDLE, CUDA_ERROR_MAP_FAILED}},
};

bool code_fits(const struct inquiry *inquiry, const char *kind)
{
    for (size_t i = 0; i < LENGTH(rules); i++) {
        if (strcmp(rules[i].kind, kind) != 0)
            continue;
        for (size_t j = 0; j < LENGTH(rules[i].codes) && rules[i].codes[j]; j++) {
            if (rules[i].codes[j] == inquiry->code || rules[i].codes[j] == inquiry->outer.call.code)
                return true;
        }
    }
    return false;
}
