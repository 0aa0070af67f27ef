// Three threads stand behind a kernel that waits for a flag which nobody sets: one in a
// synchronisation, one polling, and one outside CUDA. The kernel gives up after a minute.
#include <chrono>
#include <cstdio>
#include <thread>

__global__ void await_flag(const volatile int *flag, int seconds)
{
    for (long waited = 0; !*flag && waited < 1000L * seconds; waited++)
        __nanosleep(1000000);
}

__global__ void scale(float *values, int count, float factor)
{
    if (threadIdx.x < count)
        values[threadIdx.x] *= factor;
}

static void poll_stream(cudaStream_t stream)
{
    while (cudaStreamQuery(stream) == cudaErrorNotReady)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

static void load_batches(cudaStream_t stream, float *batch)
{
    cudaMemsetAsync(batch, 0, 1024, stream);
    cudaStreamSynchronize(stream);
    std::this_thread::sleep_for(std::chrono::seconds(60));
}

int main()
{
    int *flag;
    float *values;
    float *batch;
    cudaStream_t streams[3];
    cudaEvent_t ready;
    cudaMalloc(&flag, sizeof *flag);
    cudaMalloc(&values, 1024);
    cudaMalloc(&batch, 1024);
    cudaMemset(flag, 0, sizeof *flag);
    cudaMemset(values, 0, 4096); // fails, and is ignored
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreate(&ready);
    scale<<<1, 256>>>(values, 256, 1);
    cudaDeviceSynchronize();

    std::thread loader(load_batches, streams[2], batch);
    await_flag<<<1, 1, 0, streams[0]>>>(flag, 60);
    cudaEventRecord(ready, streams[0]);
    cudaStreamWaitEvent(streams[1], ready);
    scale<<<1, 256, 0, streams[1]>>>(values, 256, 0.5F);
    std::thread poller(poll_stream, streams[0]);
    puts("waiting");
    fflush(stdout);
    cudaStreamSynchronize(streams[1]);
    poller.join();
    loader.join();
}
