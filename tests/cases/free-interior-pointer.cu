// A pointer is advanced through its buffer chunk by chunk and then freed where it stopped.
// expect: 1
// facts: 6000
// kind: free-interior-pointer
#include <vector>
#include "case.h"

__global__ void add_offset(int *values, int offset) {
    values[threadIdx.x] += offset;
}

int main() {
    const int chunk = 500, chunks = 4;
    std::vector<int> host(chunk, 1);

    int *totals, *records;
    CHECK(cudaMalloc(&totals, chunks * sizeof(int)));
    CHECK(cudaMemset(totals, 0, chunks * sizeof(int)));
    CHECK(cudaMalloc(&records, chunks * chunk * sizeof(int))); // CAUSE

    for (int i = 0; i < chunks; i++) {
        if (i > 0) records += chunk;
        CHECK(cudaMemcpy(records, host.data(), chunk * sizeof(int), cudaMemcpyHostToDevice));
        add_offset<<<1, chunk>>>(records, i);
        CHECK(cudaGetLastError());
    }
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaFree(totals));
    CHECK(cudaFree(records)); // FAILS
    puts("ok");
    return 0;
}
