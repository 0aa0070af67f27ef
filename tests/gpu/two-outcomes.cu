// A result that is 0 or 1 by the toss of a coin. No replay of it is a true divergence.
#include "../programs/program.h"

__global__ void toss(int *side)
{
    *side = __popcll(clock64() * 0x9e3779b97f4a7c15ull) & 1;
}

int main()
{
    int *side, seen;
    CHECK(cudaMalloc(&side, sizeof *side));
    toss<<<1, 1>>>(side);
    CHECK(cudaMemcpy(&seen, side, sizeof seen, cudaMemcpyDeviceToHost));
    printf("%d\n", seen == 0 || seen == 1);
}
