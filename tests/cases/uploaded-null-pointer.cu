// A kernel follows a table of which one entry was never set.
// expect: 700
// facts: null
// kind: fault-null-pointer
#include "case.h"

__global__ void fill_rows(int **rows) {
    rows[blockIdx.x][threadIdx.x] = 1;
}

int main() {
    int *rows[2] = {}, **table;
    CHECK(cudaMalloc(&rows[0], 128));
    CHECK(cudaMalloc(&table, sizeof rows));
    CHECK(cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice)); // CAUSE
    fill_rows<<<2, 32>>>(table); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
