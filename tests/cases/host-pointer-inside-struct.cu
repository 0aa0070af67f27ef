// A struct is uploaded with its host pointer still in it.
// expect: 700
// facts: sum_mesh
// kind: fault-stray-pointer
#include <vector>
#include "case.h"

struct Mesh {
    long long count;
    float *heights;
};

__global__ void sum_mesh(const Mesh *mesh, float *total) { *total += mesh->heights[threadIdx.x]; }

int main() {
    std::vector<float> heights(32, 1.0f);
    Mesh mesh = {32, heights.data()}, *on_device;
    float *total;
    CHECK(cudaMalloc(&on_device, sizeof mesh));
    CHECK(cudaMalloc(&total, sizeof *total));
    CHECK(cudaMemcpy(on_device, &mesh, sizeof mesh, cudaMemcpyHostToDevice)); // CAUSE
    sum_mesh<<<1, 32>>>(on_device, total); // FAILS
    CHECK(cudaDeviceSynchronize());
    puts("ok");
    return 0;
}
