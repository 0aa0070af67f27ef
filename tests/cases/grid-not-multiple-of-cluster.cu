// The block count of a clustered launch is not rounded up to a multiple of the cluster size.
// expect: 912
// facts: decay 27 4
// kind: grid-not-multiple-of-cluster
#include "case.h"

__global__ void decay(float *cells, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) cells[i] *= 0.9f;
}

int main() {
    const int coarse_count = 2048, fine_count = 3400, threads = 128;
    float *coarse, *fine;
    CHECK(cudaMalloc(&coarse, coarse_count * sizeof(float)));
    CHECK(cudaMalloc(&fine, fine_count * sizeof(float)));
    CHECK(cudaMemset(coarse, 0, coarse_count * sizeof(float)));
    CHECK(cudaMemset(fine, 0, fine_count * sizeof(float)));

    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {};
    config.blockDim = dim3(threads);
    config.attrs = &cluster;
    config.numAttrs = 1;

    config.gridDim = dim3((coarse_count + threads - 1) / threads);
    CHECK(cudaLaunchKernelEx(&config, decay, coarse, coarse_count));
    config.gridDim = dim3((fine_count + threads - 1) / threads);
    CHECK(cudaLaunchKernelEx(&config, decay, fine, fine_count)); // FAILS

    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(fine));
    CHECK(cudaFree(coarse));
    puts("ok");
    return 0;
}
