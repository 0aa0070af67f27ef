// The second of three kernel nodes asserts on what the first has computed.
// expect: 710
// facts: check_range 100
// kind: fault-assert
#include <assert.h>
#include "case.h"

__global__ void fill(int *value) { *value = 250; }

__global__ void check_range(int *value) { assert(*value < 100); }

__global__ void clear(int *value) { *value = 0; }

static cudaKernelNodeParams node_for(void (*kernel)(int *), void **arguments) {
    return {(void *)kernel, dim3(1), dim3(1), 0, arguments, nullptr};
}

int main() {
    int *value;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t nodes[3];
    void *arguments[] = {&value};
    CHECK(cudaMalloc(&value, sizeof *value));
    CHECK(cudaGraphCreate(&graph, 0));
    cudaKernelNodeParams first = node_for(fill, arguments);
    cudaKernelNodeParams second = node_for(check_range, arguments);
    cudaKernelNodeParams third = node_for(clear, arguments);
    CHECK(cudaGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &first));
    CHECK(cudaGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &second)); // CAUSE
    CHECK(cudaGraphAddKernelNode(&nodes[2], graph, &nodes[1], 1, &third));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(executable, 0)); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
