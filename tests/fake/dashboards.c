// Work whose plain counts mislead, on the fake driver: dashboards MODE [COUNT].
#include <stdlib.h>
#include <string.h>

#include "tests/fake/calls.h"
#include "tests/fake/nccl.h"

#define LIMIT ((CUfunction) "_Z5limitPil")
#define STREAM ((CUstream)0x3000)
#define GRAPH(number) ((CUgraph)(0x10000UL + (number)))
#define EXECUTABLE(number) ((CUgraphExec)(0x20000UL + (number)))
#define NODE(number) ((CUgraphNode)(0x30000UL + (number)))

static void *allocate(CUmemorytype type)
{
    void *start = fake_allocate(4096, type);
    if (type == CU_MEMORYTYPE_DEVICE)
        CALL(cuMemAlloc_v2, (CUdeviceptr *)&start, 4096);
    else if (type == CU_MEMORYTYPE_HOST)
        CALL(cuMemHostAlloc, &start, 4096, 0);
    else
        CALL(cuMemAllocManaged, (CUdeviceptr *)&start, 4096, CU_MEM_ATTACH_GLOBAL);
    return start;
}

static void copy(void *target, const void *source, size_t size)
{
    CALL(cuMemcpyAsync, (uintptr_t)target, (uintptr_t)source, size, STREAM);
}

static void launch(CUfunction kernel, long number)
{
    CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, STREAM, (void *[]){&(long){0xab00}, &number},
         NULL);
}

static void begin_capture(CUgraph graph)
{
    DO(fake_capture = graph, cuStreamBeginCapture_v2, STREAM, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void end_capture(void)
{
    CUgraph graph = fake_capture;
    DO(fake_capture = NULL, cuStreamEndCapture, STREAM, &graph);
}

static void instantiate(CUgraphExec executable, CUgraph graph)
{
    CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
}

static void launch_graph(CUgraphExec executable, long count)
{
    while (count-- > 0)
        CALL(cuGraphLaunch, executable, STREAM);
}

#define PARAMETERS(kernel)                                                                         \
    (&(CUDA_KERNEL_NODE_PARAMS){.func = (kernel),                                                  \
                                .kernelParams = (void *[]){&(long){0}, &(long){0}}})

static void add_kernel(CUgraph graph, CUgraphNode node, CUfunction kernel)
{
    CALL(cuGraphAddKernelNode_v2, &node, graph, NULL, 0, PARAMETERS(kernel));
}

// Each size is another bit, so that a sum tells which copies it has.
static void make_copies(void)
{
    static char pageable[2][4096];
    char *device = allocate(CU_MEMORYTYPE_DEVICE);
    char *pinned = allocate(CU_MEMORYTYPE_HOST);
    char *managed = allocate(CU_MEMORYTYPE_UNIFIED);
    copy(device, pageable[0], 1);
    copy(device, pinned, 2);
    copy(pageable[0], device, 4);
    copy(pinned, device, 8);
    copy(device + 2048, device, 16);
    copy(device, managed, 32);
    copy(pageable[1], pageable[0], 64);
    copy(managed, pageable[0], 128);
    copy(device, pageable[0], 0);
    report_call(CUPTI_DRIVER_TRACE_CBID_cuMemcpy, &(cuMemcpy_params){0, (uintptr_t)device, 256},
                CUDA_ERROR_INVALID_VALUE, CONTEXT);
    CALL(cuMemcpyDtoH_v2, pageable[0], (uintptr_t)device, 512);
    begin_capture(GRAPH(1));
    copy(device, pinned, 1024);
    end_capture();
}

// One launch of k runs at once, and two of k and one of limit are captured.
static void capture_and_launch(long count)
{
    launch(KERNEL, 1);
    begin_capture(GRAPH(1));
    launch(KERNEL, 2);
    launch(KERNEL, 3);
    launch(LIMIT, -4);
    end_capture();
    instantiate(EXECUTABLE(1), GRAPH(1));
    launch_graph(EXECUTABLE(1), count);
}

// Each state is launched ten times as often as the one before, so a digit of a count is a state's.
static void edit_graphs(void)
{
    CALL(cuGraphCreate, &(CUgraph){GRAPH(1)}, 0);
    add_kernel(GRAPH(1), NODE(1), KERNEL);
    add_kernel(GRAPH(1), NODE(2), KERNEL);
    CALL(cuGraphCreate, &(CUgraph){GRAPH(2)}, 0);
    CALL(cuGraphAddChildGraphNode, &(CUgraphNode){NODE(3)}, GRAPH(2), NULL, 0, GRAPH(1));
    add_kernel(GRAPH(2), NODE(4), LIMIT);
    add_kernel(GRAPH(2), NODE(5), LIMIT);
    CALL(cuGraphDestroyNode, NODE(5));
    CALL(cuGraphKernelNodeSetParams_v2, NODE(2), PARAMETERS(LIMIT)); // the child is a copy
    instantiate(EXECUTABLE(1), GRAPH(2));
    launch_graph(EXECUTABLE(1), 1); // k, k, limit
    CALL(cuGraphExecKernelNodeSetParams_v2, EXECUTABLE(1), NODE(4), PARAMETERS(KERNEL));
    launch_graph(EXECUTABLE(1), 10); // k, k, k
    CALL(cuGraphNodeSetEnabled, EXECUTABLE(1), NODE(4), 0);
    CALL(cuGraphExecChildGraphNodeSetParams, EXECUTABLE(1), NODE(3), GRAPH(1));
    launch_graph(EXECUTABLE(1), 100); // k, limit
    CALL(cuGraphExecDestroy, EXECUTABLE(1));
    CALL(cuGraphClone, &(CUgraph){GRAPH(3)}, GRAPH(1));
    instantiate(EXECUTABLE(1), GRAPH(3));
    CALL(cuGraphDestroy, GRAPH(1));
    begin_capture(GRAPH(1));
    launch(LIMIT, 0);
    launch(LIMIT, 0);
    end_capture();
    CALL(cuGraphExecUpdate_v2, EXECUTABLE(1), GRAPH(1), &(CUgraphExecUpdateResultInfo){0});
    launch_graph(EXECUTABLE(1), 1000); // limit, limit
}

// The first graph has k, and limit under a condition. The second has a captured node disabled.
static void hide_kernels(void)
{
    CALL(cuGraphCreate, &(CUgraph){GRAPH(1)}, 0);
    add_kernel(GRAPH(1), NODE(1), KERNEL);
    CUgraphNodeParams condition = {
        .type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
        .conditional = {.size = 1, .phGraph_out = (CUgraph[]){GRAPH(2)}}};
    CALL(cuGraphAddNode_v2, &(CUgraphNode){NODE(2)}, GRAPH(1), NULL, NULL, 0, &condition);
    add_kernel(GRAPH(2), NODE(3), LIMIT);
    instantiate(EXECUTABLE(1), GRAPH(1));
    launch_graph(EXECUTABLE(1), 1);
    begin_capture(GRAPH(3));
    launch(KERNEL, 0);
    end_capture();
    instantiate(EXECUTABLE(2), GRAPH(3));
    CALL(cuGraphExecKernelNodeSetParams_v2, EXECUTABLE(2), NODE(9), PARAMETERS(KERNEL));
    launch_graph(EXECUTABLE(2), 10);
    CALL(cuGraphNodeSetEnabled, EXECUTABLE(2), NODE(9), 0);
    launch_graph(EXECUTABLE(2), 100);
}

static void capture_collective(long count)
{
    void *world;
    ncclCommInitRank(&world, 1, (struct unique_id){"job"}, 0);
    void *values = allocate(CU_MEMORYTYPE_DEVICE);
    begin_capture(GRAPH(1));
    ncclAllReduce(values, values, 1, UINT32, 0, world, STREAM);
    end_capture();
    instantiate(EXECUTABLE(1), GRAPH(1));
    launch_graph(EXECUTABLE(1), count);
}

// A poll, an allocation that is retried, and then frees that fail.
static void fail(long count)
{
    report_call(CUPTI_DRIVER_TRACE_CBID_cuStreamQuery, &(cuStreamQuery_params){STREAM},
                CUDA_ERROR_NOT_READY, CONTEXT);
    report_call(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2,
                &(cuMemAlloc_v2_params){&(CUdeviceptr){0}, (size_t)1 << 40},
                CUDA_ERROR_OUT_OF_MEMORY, CONTEXT);
    allocate(CU_MEMORYTYPE_DEVICE);
    launch(KERNEL, 0);
    while (count-- > 0)
        report_call(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &(cuMemFree_v2_params){8},
                    CUDA_ERROR_INVALID_VALUE, CONTEXT);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    fake_is_eager = true;
    cuInit(0);
    CALL(cuDevicePrimaryCtxRetain, &(CUcontext){CONTEXT}, 0);
    if (strcmp(mode, "copies") == 0)
        make_copies();
    else if (strcmp(mode, "capture") == 0)
        capture_and_launch(count);
    else if (strcmp(mode, "edits") == 0)
        edit_graphs();
    else if (strcmp(mode, "hidden") == 0)
        hide_kernels();
    else if (strcmp(mode, "nccl") == 0)
        capture_collective(count);
    else if (strcmp(mode, "failures") == 0)
        fail(count);
    for (long i = 0; strcmp(mode, "launches") == 0 && i < count; i++)
        launch(LIMIT, i);
}
