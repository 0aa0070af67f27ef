// One program whose runs part in the way that its argument names, for diff.
#include <string>

#include "../programs/program.h"

__global__ void scale(int *const *rows, int factor, int offset)
{
    for (long long start = clock64(); clock64() - start < 500000;) {
    }
    rows[blockIdx.x][threadIdx.x] = rows[blockIdx.x][threadIdx.x] * factor + offset * 0;
}

int main(int argc, char **argv)
{
    const std::string variant = argc > 1 ? argv[1] : "";
    std::vector<int> values(64, 1);
    values[9] = variant == "upload" ? 2 : 1;
    int *rows[2], **table;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&rows[0], 256));
    CHECK(cudaMalloc(&rows[1], variant == "argument" ? 512 : 256)); // argument
    CHECK(cudaMalloc(&table, sizeof rows));
    CHECK(cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice));
    for (int *row : rows)
        CHECK(cudaMemcpy(row, values.data(), 256, cudaMemcpyHostToDevice)); // upload
    if (variant == "call")
        CHECK(cudaMemset(rows[0], 0, 4)); // call
    scale<<<2, 64, 0, stream>>>(table, variant == "readback" ? 3 : 2, variant == "parameter");
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
    }
    int *result = rows[variant != "buffer"];
    CHECK(cudaMemcpy(values.data(), result, 256, cudaMemcpyDeviceToHost)); // readback
    printf("%d\n", values[0]);
}
