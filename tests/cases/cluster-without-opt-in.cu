// A cluster has more blocks than the portable limit.
// expect: 912
// facts: 16 8
// kind: cluster-too-large
#include "case.h"

__global__ void fill(int *values) {
    values[threadIdx.x] = 1;
}

int main() {
    int *values;
    CHECK(cudaMalloc(&values, 4096));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t config = {16, 32, 0, 0, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, fill, values)); // FAILS
    puts("ok");
    return 0;
}
