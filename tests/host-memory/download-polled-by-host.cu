// The host learns that a download has ended by watching the pinned word, and then clears it. The
// replay should match.
#include <chrono>

#include "../programs/program.h"

int main()
{
    int *device, *question, *answer;
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&device, sizeof *device));
    CHECK(cudaMallocHost(&question, sizeof *question));
    CHECK(cudaMallocHost(&answer, sizeof *answer));
    for (int i = 1; i <= 200; i++) {
        *(volatile int *)answer = 0;
        *question = i;
        CHECK(cudaMemcpyAsync(device, question, sizeof(int), cudaMemcpyHostToDevice, stream));
        CHECK(cudaMemcpyAsync(answer, device, sizeof(int), cudaMemcpyDeviceToHost, stream));
        auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
        while (!*(volatile int *)answer && std::chrono::steady_clock::now() < end) {
        }
    }
    print_sum(device, 1);
}
