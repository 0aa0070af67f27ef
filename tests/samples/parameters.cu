// Launches with parameters of every kind, by each way to launch.
#include <cstdio>
#include <cuda_fp16.h>

enum class Mode { Plain, Scaled = 7 };

struct Window {
    float *values;
    int rows, columns;
};

__global__ void numbers(char letter, short offset, unsigned mask, long long step, size_t count,
                        float factor, double bias, bool flip, __half half);

__global__ void pointers(float *start, const float *inside, float *end, void *none, int *pinned);

namespace tiles
{
template <typename T, int Size> __global__ void fill(Window window, T value, Mode mode);
} // namespace tiles

extern "C" __global__ void unmangled(float *values, int count, float factor, long long step);

int main()
{
    float *values;
    int *pinned;
    cudaStream_t stream;
    cudaMalloc(&values, 4096);
    cudaMallocHost(&pinned, 64);
    cudaStreamCreate(&stream);
    numbers<<<1, 32>>>('a', -3, 0xffffffffU, -5000000000LL, 1ULL << 60, 0.1F, -2.5, true, 1.5F);
    pointers<<<dim3(2, 3), dim3(8, 4, 2), 128, stream>>>(values, values + 4, values + 1024, nullptr,
                                                         pinned);
    tiles::fill<double, 16><<<4, 64, 0, stream>>>({values + 8, 12, 34}, 2.0, Mode::Scaled);
    unmangled<<<1, 1>>>(values, -683, 0.25F, 9);

    cudaLaunchConfig_t config = {.gridDim = 5, .blockDim = 96, .stream = stream};
    cudaLaunchKernelEx(&config, unmangled, values, 2, 3.0F, 4LL);
    numbers<<<1, 2048>>>('b', 0, 0, 0, 0, 0, 0, false, 0.0F); // too many threads
    cudaGetLastError();
    cudaDeviceSynchronize();
    cudaFree(values);
    unmangled<<<1, 1>>>(values, 0, 0, 0);
    printf("%d\n", cudaDeviceSynchronize());
}

__global__ void numbers(char, short, unsigned, long long, size_t, float, double, bool, __half)
{
}

__global__ void pointers(float *, const float *, float *, void *, int *)
{
}

template <typename T, int Size> __global__ void tiles::fill(Window, T, Mode)
{
}

extern "C" __global__ void unmangled(float *, int, float, long long)
{
}
