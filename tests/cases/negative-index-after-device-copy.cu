// A kernel gets a negative row of a table that a copy on the device filled.
// expect: 700
// facts: read_row
// kind: fault-illegal-address
#include "case.h"

__global__ void read_row(int *out, const int *table, int row) { *out = table[(long long)row << 32]; }

int main() {
    int *out, *table;
    CHECK(cudaMalloc(&out, 256));
    CHECK(cudaMalloc(&table, 256));
    CHECK(cudaMemcpy(table, out, 256, cudaMemcpyDeviceToDevice));
    read_row<<<1, 1>>>(out, table, -3); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
