// A launch asks for other clusters than its kernel was compiled for.
// expect: 912
// facts: 4 2
// kind: cluster-mismatch
#include "case.h"

__global__ void __cluster_dims__(2, 1, 1) fill(int *values) {
    values[threadIdx.x] = 1;
}

int main() {
    int *values;
    CHECK(cudaMalloc(&values, 4096));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {16, 32, 0, 0, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, fill, values)); // FAILS
    puts("ok");
    return 0;
}
