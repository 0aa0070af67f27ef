// A host callback waits for a pinned copy on another stream. It should not have to give up.
#include <unistd.h>

#include <atomic>

#include "../programs/program.h"

static std::atomic<bool> copied, gave_up;

static void wait_for_copy(void *)
{
    for (int i = 0; i < 3000 && !copied; i++)
        usleep(1000);
    gave_up = !copied;
}

int main()
{
    int *device, *host;
    cudaStream_t first, second;
    CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&device, 4096));
    CHECK(cudaMallocHost(&host, 4096));
    CHECK(cudaLaunchHostFunc(first, wait_for_copy, nullptr));
    usleep(20000);
    CHECK(cudaMemcpyAsync(device, host, 4096, cudaMemcpyHostToDevice, second));
    CHECK(cudaStreamSynchronize(second));
    copied = true;
    CHECK(cudaDeviceSynchronize());
    puts(gave_up ? "gave up" : "ok");
}
