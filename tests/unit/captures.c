// What the tracer reads behind a successful call's pointers, when those promise less than their
// types say.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cupti.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "replay/worker/encode.h"
#include "tracer/collector/decode.h"
#include "tracer/inject/capture.h"

enum { PAGE = 4096 };

static int system_calls;

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(process_vm_readv) __real_process_vm_readv, __wrap_process_vm_readv;

ssize_t __wrap_process_vm_readv(pid_t process, const struct iovec *local, unsigned long locals,
                                const struct iovec *remote, unsigned long remotes,
                                unsigned long flags)
{
    system_calls++;
    return __real_process_vm_readv(process, local, locals, remote, remotes, flags);
}
// NOLINTEND(bugprone-reserved-identifier)

// Zeroed bytes, right before a page that cannot be read.
static void *before_guard(size_t size)
{
    char *start =
        mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(start + PAGE, PAGE, PROT_NONE), 0);
    return start + PAGE - size;
}

static void assert_recorded(const char *symbol, const void *parameters, const char *path,
                            const char *expected)
{
    static char segments[CHUNK_SIZE];
    const struct api *api = api_find(symbol);
    size_t size =
        capture_segments(segments, sizeof segments, api, parameters, NULL, CAPTURE_SUCCESS);
    cJSON *arguments = decode_arguments(api, (struct bytes){parameters, api->parameters->size},
                                        (struct bytes){segments, size});
    char *json = cJSON_PrintUnformatted(value_at(arguments, path));
    assert_string_equal(json ? json : "absent", expected);
    free(json);
    cJSON_Delete(arguments);
}

static void test_capture_info_is_read_only_during_a_capture(void **unused)
{
    (void)unused;
    static const char symbol[] = "cuStreamGetCaptureInfo_v3";
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = (CUgraph)0x70;
    const CUgraphNode *nodes = (void *)0x10;
    cuStreamGetCaptureInfo_v3_params call = {.captureStatus_out = &status,
                                             .graph_out = &graph,
                                             .dependencies_out = &nodes,
                                             .numDependencies_out = &(size_t){1}};
    assert_recorded(symbol, &call, "dependencies_out", "\"?\"");
    assert_recorded(symbol, &call, "graph_out", "\"?\"");
    status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    assert_recorded(symbol, &call, "dependencies_out", "\"?\"");
    nodes = (CUgraphNode[]){(CUgraphNode)0x80};
    assert_recorded(symbol, &call, "dependencies_out", "[\"0x80\"]");
    assert_recorded(symbol, &call, "graph_out", "\"0x70\"");
}

static void test_unset_outputs_are_not_followed(void **unused)
{
    (void)unused;
    const char *name = (void *)0x10;
    assert_recorded("cuFuncGetName", &(cuFuncGetName_params){.name = &name}, "name", "\"?\"");
    CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                              .conditional = {.size = 1, .phGraph_out = before_guard(0)}};
    assert_recorded("cuGraphNodeSetParams", &(cuGraphNodeSetParams_params){.nodeParams = &node},
                    "nodeParams.conditional.phGraph_out", "\"?\"");
    // The count that comes back may be more than there was room for.
    cuGraphGetNodes_params list = {.nodes = before_guard(8), .numNodes = &(size_t){2}};
    assert_recorded("cuGraphGetNodes", &list, "nodes", "\"?\"");
}

static void test_runtime_arrays_have_their_counts(void **unused)
{
    (void)unused;
    cudaSetValidDevices_v3020_params devices = {(int[]){2, 0, 1}, 3};
    assert_recorded("cudaSetValidDevices", &devices, "device_arr", "[2,0,1]");
    devices = (cudaSetValidDevices_v3020_params){(void *)4, 0};
    assert_recorded("cudaSetValidDevices", &devices, "device_arr", "[]");
#if CUDA_VERSION >= 12080
    cudaLibraryLoadData_v12060_params load = {.jitOptions = (void *)4,
                                              .jitOptionsValues = (void *)8,
                                              .libraryOptions = (void *)4,
                                              .libraryOptionValues = (void *)8};
    assert_recorded("cudaLibraryLoadData", &load, "libraryOptionValues", "[]");
#endif
}

static void test_an_array_stored_as_one_element_is_still_read(void **unused)
{
    (void)unused;
    struct encoder encoder = {0};
    cJSON *arguments = value_parse("{\"device_arr\":2,\"len\":3}");
    const cudaSetValidDevices_v3020_params *call =
        encode_call(&encoder, &(struct translator){0}, api_find("cudaSetValidDevices"), arguments);
    assert_memory_equal(call->device_arr, ((int[]){2, 0, 0}), 3 * sizeof(int));
    cJSON_Delete(arguments);
    encoder_free(&encoder);
}

static void test_structs_of_cuda_12_are_read_to_their_end(void **unused)
{
    (void)unused;
    char *attributes = before_guard(24);
    attributes[offsetof(struct cudaPointerAttributes, device)] = 3;
    assert_recorded("cudaPointerGetAttributes",
                    &(cudaPointerGetAttributes_v4000_params){.attributes = (void *)attributes},
                    "attributes.device", "3");
    // What follows such a struct is none of its members.
    char *resource = before_guard(256);
    memset(resource + 64, 0xff, 256 - 64);
    cudaGetTextureObjectResourceDesc_v5000_params call = {.pResDesc = (void *)resource};
    assert_recorded("cudaGetTextureObjectResourceDesc", &call, "pResDesc.flags", "absent");
}

static void test_work_and_new_objects_cost_no_system_call(void **unused)
{
    (void)unused;
    static CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = 2};
    static CUlaunchConfig config = {.attrs = &attribute, .numAttrs = 1};
    static CUDA_MEMCPY2D copy = {.Height = 5};
    static CUevent event = (CUevent)0x90;
    system_calls = 0;
    assert_recorded("cuLaunchKernelEx", &(cuLaunchKernelEx_params){.config = &config},
                    "config.attrs.0.value.priority", "2");
    assert_recorded("cuMemcpy2DAsync_v2", &(cuMemcpy2DAsync_v2_params){.pCopy = &copy},
                    "pCopy.Height", "5");
    assert_recorded("cuEventCreate", &(cuEventCreate_params){.phEvent = &event}, "phEvent",
                    "\"0x90\"");
    assert_int_equal(system_calls, 0);
    assert_recorded("cuFuncGetName", &(cuFuncGetName_params){.name = &(const char *){"k"}}, "name",
                    "\"k\"");
    assert_true(system_calls > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_capture_info_is_read_only_during_a_capture),
        cmocka_unit_test(test_unset_outputs_are_not_followed),
        cmocka_unit_test(test_runtime_arrays_have_their_counts),
        cmocka_unit_test(test_an_array_stored_as_one_element_is_still_read),
        cmocka_unit_test(test_structs_of_cuda_12_are_read_to_their_end),
        cmocka_unit_test(test_work_and_new_objects_cost_no_system_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
