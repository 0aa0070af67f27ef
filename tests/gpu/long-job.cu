// A loop whose state lies in every kind of memory, with a second thread and a graph:
// long-job STEPS. It prints a sum that depends on all of them.
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <thread>

enum { SIDE = 16, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(unsigned) };

__device__ unsigned unnamed[COUNT]; // the host never asks for it

struct state {
    unsigned *plain, *pooled, *pinned, *managed;
    cudaSurfaceObject_t surface;
};

__global__ void stir(state s)
{
    unsigned i = threadIdx.x, x = i % SIDE * sizeof(unsigned), y = i / SIDE;
    unsigned value = surf2Dread<unsigned>(s.surface, x, y) * 31 + i;
    value += s.plain[i] += unnamed[i] += s.pooled[i] += s.managed[i] += s.pinned[i];
    surf2Dwrite(value, s.surface, x, y);
    s.plain[i] ^= value;
}

__global__ void count(unsigned *values)
{
    values[threadIdx.x] = values[threadIdx.x] * 3 + threadIdx.x;
}

static unsigned first_of(const unsigned *values, cudaStream_t stream)
{
    unsigned copy[COUNT];
    cudaMemcpyAsync(copy, values, BYTES, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return copy[1];
}

static void run_beside(int steps, unsigned *total)
{
    unsigned *values;
    cudaMalloc(&values, BYTES);
    cudaMemsetAsync(values, 0, BYTES, cudaStreamPerThread);
    for (int step = 0; step < steps; step++, usleep(500)) {
        count<<<1, COUNT, 0, cudaStreamPerThread>>>(values);
        *total += first_of(values, cudaStreamPerThread);
    }
}

int main(int, char **words)
{
    int steps = (int)strtol(words[1], NULL, 10);
    state s;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(&s.plain, BYTES);
    cudaMallocAsync(&s.pooled, BYTES, stream);
    cudaMallocHost(&s.pinned, BYTES);
    cudaMallocManaged(&s.managed, BYTES);
    for (int i = 0; i < COUNT; i++)
        s.pinned[i] = s.managed[i] = i;
    cudaMemsetAsync(s.plain, 1, BYTES, stream);
    cudaMemsetAsync(s.pooled, 2, BYTES, stream);
    cudaResourceDesc resource = {};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    cudaMallocArray(&resource.res.array.array, &format, SIDE, SIDE, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, s.pinned, BYTES / SIDE, BYTES / SIDE, SIDE,
                        cudaMemcpyHostToDevice);
    cudaCreateSurfaceObject(&s.surface, &resource);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    count<<<1, COUNT, 0, stream>>>(s.plain);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);

    unsigned total = 0, other_total = 0;
    std::thread other(run_beside, steps, &other_total);
    for (int step = 0; step < steps; step++, usleep(500)) {
        s.pinned[1] = step;
        stir<<<1, COUNT, 0, stream>>>(s);
        cudaGraphLaunch(executable, stream);
        total += first_of(s.plain, stream);
        s.managed[1] += total;
    }
    other.join();
    printf("%u %u\n", total, other_total);
    return cudaDeviceSynchronize();
}
