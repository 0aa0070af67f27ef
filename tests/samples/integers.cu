// Integers that spell an address in the program's own buffer, and real pointers to the same place:
// integers [UPPER], where the buffer begins at UPPER << 32. Registered memory moves in a replay.
#include <sys/mman.h>

#include <numeric>

#include "../programs/program.h"

const int count = 16384, row_count = 16;
const size_t bytes = count * sizeof(int);

struct Row {
    const int *values;
    int numbers[4];
};

struct Upload {
    int copy[count];
    Row rows[row_count];
};

__global__ void add(int *sums, const int *values, const Upload *upload)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    sums[i] = values[i] + upload->copy[i] + *upload->rows[i % row_count].values;
}

int main(int argc, char **argv)
{
    size_t upper = argc > 1 ? strtoul(argv[1], nullptr, 0) : 0x1003;
    int *values = (int *)mmap((void *)(upper << 32), bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(cudaHostRegister(values, bytes, cudaHostRegisterMapped));
    std::iota(values, values + count, 0);
    static Upload upload;
    std::iota(upload.copy, upload.copy + count, 0);
    for (int i = 0; i < row_count; i++)
        upload.rows[i] = {values + 1 + i, {1 + i, 2, 3, 4}};
    int *sums;
    Upload *on_device;
    CHECK(cudaMalloc(&sums, bytes));
    CHECK(cudaMalloc(&on_device, sizeof upload));
    CHECK(cudaMemcpy(on_device, &upload, sizeof upload, cudaMemcpyDefault));
    for (int step = 0; step < 4; step++) {
        add<<<count / 256, 256>>>(sums, values, on_device);
        print_sum(sums, count);
    }
}
