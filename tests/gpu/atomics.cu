// The order of atomic exchanges, and so the readback, differs from run to run.
#include "../programs/program.h"

__global__ void take_tickets(int *tickets, int *next)
{
    tickets[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(next, 1) + (int)(clock64() & 0xffff);
}

int main()
{
    int *tickets, *next;
    CHECK(cudaMalloc(&tickets, 65536 * sizeof(int)));
    CHECK(cudaMalloc(&next, sizeof(int)));
    CHECK(cudaMemset(next, 0, sizeof(int)));
    take_tickets<<<256, 256>>>(tickets, next);
    print_sum(tickets, 65536);
}
