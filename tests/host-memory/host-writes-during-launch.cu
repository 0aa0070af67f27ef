// The host goes on counting in mapped memory while a kernel that points into it is launched.
// The kernel reads none of the counters, so the replay should match, with no warning.
#include <chrono>

#include "../programs/program.h"

__global__ void first(int *out, const int *mapped)
{
    *out = mapped[0];
}

int main()
{
    int *out, *mapped;
    CHECK(cudaMalloc(&out, sizeof *out));
    CHECK(cudaHostAlloc(&mapped, 65536, cudaHostAllocMapped));
    memset(mapped, 0, 65536);
    mapped[0] = 7;
    for (int step = 0; step < 5; step++) {
        first<<<1, 1>>>(out, mapped);
        auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
        while (std::chrono::steady_clock::now() < end)
            ((volatile int *)mapped)[1000] += 1;
        print_sum(out, 1);
    }
}
