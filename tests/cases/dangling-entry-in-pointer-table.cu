// A shard is freed while a pointer table in device memory still has an entry pointing into it.
// expect: 700
// facts: read_shards
// kind: fault-freed-pointer
#include "case.h"

const int SHARDS = 4, WIDTH = 128;

__global__ void read_shards(float *out, float *const *table) {
    out[blockIdx.x * WIDTH + threadIdx.x] = table[blockIdx.x][threadIdx.x];
}

__global__ void add_bias(float *out, float bias) {
    out[blockIdx.x * WIDTH + threadIdx.x] += bias;
}

int main() {
    const size_t shard_bytes = 64 << 20, middle = shard_bytes / sizeof(float) / 2;
    float *out, **table, *shards[SHARDS], *cursors[SHARDS];
    CHECK(cudaMalloc(&out, SHARDS * WIDTH * sizeof(float)));
    CHECK(cudaMalloc(&table, sizeof cursors));
    for (int i = 0; i < SHARDS; i++) {
        CHECK(cudaMalloc(&shards[i], shard_bytes));
        CHECK(cudaMemset(shards[i], 0, shard_bytes));
        cursors[i] = shards[i] + middle;
    }
    CHECK(cudaMemcpy(table, cursors, sizeof cursors, cudaMemcpyHostToDevice));

    read_shards<<<SHARDS, WIDTH>>>(out, table);
    add_bias<<<SHARDS, WIDTH>>>(out, 1.0f);
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaFree(shards[2])); // CAUSE
    read_shards<<<SHARDS, WIDTH>>>(out, table); // FAILS
    add_bias<<<SHARDS, WIDTH>>>(out, 1.0f);
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaFree(table));
    CHECK(cudaFree(out));
    puts("ok");
    return 0;
}
