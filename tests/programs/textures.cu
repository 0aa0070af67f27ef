// Arrays, a texture, a surface, and pitched copies in two and three dimensions.
#include "program.h"

__global__ void blur(cudaSurfaceObject_t target, cudaTextureObject_t source)
{
    float value = tex2D<float>(source, threadIdx.x + 0.25f, threadIdx.y + 0.75f);
    surf2Dwrite(value, target, threadIdx.x * sizeof(float), threadIdx.y);
}

int main()
{
    float host[8][20], back[8][20] = {};
    for (int i = 0; i < 160; i++)
        host[i / 20][i % 20] = i * i % 37;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc source = {}, target = {};
    CHECK(cudaMallocArray(&source.res.array.array, &format, 16, 8));
    CHECK(cudaMallocArray(&target.res.array.array, &format, 16, 8, cudaArraySurfaceLoadStore));
    CHECK(
        cudaMemcpy2DToArray(source.res.array.array, 0, 0, host, 80, 64, 8, cudaMemcpyHostToDevice));
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateTextureObject(&texture, &source, &sampling, nullptr));
    CHECK(cudaCreateSurfaceObject(&surface, &target));
    blur<<<1, dim3(16, 8)>>>(surface, texture);
    CHECK(cudaMemcpy2DFromArray(back, 80, target.res.array.array, 0, 0, 64, 8,
                                cudaMemcpyDeviceToHost));

    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(40, 3, 2);
    CHECK(cudaMalloc3D(&copy.dstPtr, copy.extent));
    CHECK(cudaMemset3D(copy.dstPtr, 0, make_cudaExtent(copy.dstPtr.pitch, 3, 2)));
    copy.srcPtr = make_cudaPitchedPtr(back, 80, 80, 4);
    copy.srcPos = make_cudaPos(8, 1, 0);
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    print_sum((float *)copy.dstPtr.ptr, copy.dstPtr.pitch * 6 / sizeof(float));
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFreeArray(source.res.array.array));
}
