// Nothing is checked: an oversized download fails, the host keeps stale zeros, and the exit is clean.
// expect: 0
// facts: 2000 8000
// kind: allocation-too-small
#include "case.h"

enum { COUNT = 2000 };

__global__ void mark(char *flags) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT) flags[i] = 1;
}

int main() {
    static int host[COUNT];
    char *flags;
    float *scratch;
    cudaMalloc(&scratch, 512 * sizeof(float));
    cudaMemset(scratch, 0, 512 * sizeof(float));
    cudaMalloc(&flags, COUNT); // CAUSE
    mark<<<8, 256>>>(flags);
    cudaMemcpy(host, flags, sizeof host, cudaMemcpyDeviceToHost); // FAILS
    cudaFree(flags);
    cudaFree(scratch);
    puts("ok");
    return 0;
}
