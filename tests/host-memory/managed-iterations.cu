// A solver's loop over managed memory that the host touches only at the start.
#include "../programs/program.h"

const int count = 4 << 20;

__global__ void relax(float *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = 3.9f * values[i] * (1 - values[i]);
}

int main()
{
    float *values;
    CHECK(cudaMallocManaged(&values, count * sizeof *values));
    for (int i = 0; i < count; i++)
        values[i] = (i + 1.0f) / (count + 2);
    for (int step = 0; step < 50; step++)
        relax<<<count / 256, 256>>>(values);
    print_sum(values, count);
    CHECK(cudaFree(values));
}
