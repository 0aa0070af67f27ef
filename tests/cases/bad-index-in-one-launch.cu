// A not-found marker is uploaded among the row indices, so one launch in 2000 reads far out of bounds.
// expect: 700
// facts: gather_row
// kind: fault-illegal-address
#include <vector>
#include "case.h"

const int ROWS = 64, WIDTH = 256, STEPS = 1000;
const unsigned NOT_FOUND = ~0u;

__global__ void gather_row(float *row, const float *table, const unsigned *indices, int step) {
    row[threadIdx.x] = table[(size_t)indices[step] * WIDTH + threadIdx.x];
}

__global__ void accumulate(float *total, const float *row) {
    total[threadIdx.x] += row[threadIdx.x];
}

static unsigned find_row(int key) {
    return key < ROWS ? key : NOT_FOUND;
}

int main() {
    std::vector<float> weights(ROWS * WIDTH, 0.5f);
    std::vector<int> keys(STEPS);
    for (int i = 0; i < STEPS; i++) keys[i] = i * 7 % ROWS;
    keys[683] = 90;
    std::vector<unsigned> found;
    for (int key : keys) found.push_back(find_row(key));

    float *table, *row, *total;
    unsigned *indices;
    CHECK(cudaMalloc(&table, ROWS * WIDTH * sizeof(float)));
    CHECK(cudaMalloc(&row, WIDTH * sizeof(float)));
    CHECK(cudaMalloc(&total, WIDTH * sizeof(float)));
    CHECK(cudaMalloc(&indices, STEPS * sizeof(unsigned)));
    CHECK(cudaMemcpy(table, weights.data(), ROWS * WIDTH * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(indices, found.data(), STEPS * sizeof(unsigned), cudaMemcpyHostToDevice)); // CAUSE
    CHECK(cudaMemset(total, 0, WIDTH * sizeof(float)));

    for (int step = 0; step < STEPS; step++) {
        gather_row<<<1, WIDTH>>>(row, table, indices, step); // FAILS
        accumulate<<<1, WIDTH>>>(total, row);
    }
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaMemcpy(weights.data(), total, WIDTH * sizeof(float), cudaMemcpyDeviceToHost));
    puts("ok");
    return 0;
}
