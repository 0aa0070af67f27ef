// Graphs with host copies, a host node, an allocation node, and both kinds of update.
#include "program.h"

__global__ void scale(int *out, const int *in, int factor)
{
    out[threadIdx.x] = in[threadIdx.x] * factor;
}

static void advance(void *values)
{
    for (int i = 0; i < 32; i++)
        ((int *)values)[i] += i;
}

static cudaGraph_t capture(cudaStream_t stream, int *input, int *output, int *result, int factor,
                           bool with_host_node)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    if (with_host_node)
        CHECK(cudaLaunchHostFunc(stream, advance, input));
    CHECK(cudaMemcpyAsync(result, input, 128, cudaMemcpyHostToDevice, stream));
    scale<<<1, 32, 0, stream>>>(result, result, factor);
    CHECK(cudaMemcpyAsync(output, result, 128, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

int main()
{
    cudaStream_t stream;
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo update;
    int *input, *output, *result, *temporary;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocHost(&input, 128));
    CHECK(cudaMallocHost(&output, 128));
    CHECK(cudaMalloc(&result, 128));
    for (bool with_host_node : {false, true}) {
        CHECK(cudaGraphInstantiate(&executable,
                                   capture(stream, input, output, result, 2, with_host_node)));
        for (int step = 0; step < 3; step++) {
            for (int i = 0; i < 32; i++)
                input[i] = step + i;
            CHECK(cudaGraphLaunch(executable, stream));
            print_sum(result, 32);
            CHECK(cudaGraphExecUpdate(
                executable, capture(stream, input, output, result, 3 + step, with_host_node),
                &update));
        }
        CHECK(cudaGraphExecDestroy(executable));
    }

    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&temporary, 128, stream));
    scale<<<1, 32, 0, stream>>>(temporary, result, 3);
    scale<<<1, 32, 0, stream>>>(result, temporary, 5);
    CHECK(cudaFreeAsync(temporary, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    print_sum(result, 32);

    cudaGraphNode_t node;
    int factor = 7;
    void *arguments[] = {&result, &result, &factor};
    cudaKernelNodeParams kernel = {(void *)scale, dim3(1), dim3(32), 0, arguments, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
    CHECK(cudaGraphInstantiate(&executable, graph));
    factor = -1;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &kernel));
    CHECK(cudaGraphLaunch(executable, stream));
    print_sum(result, 32);
}
