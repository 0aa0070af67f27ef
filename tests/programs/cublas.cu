// cuBLAS from C++, with a batch whose pointer tables lie in device memory.
// flags: -lcublas
#include <cublas_v2.h>

#include "program.h"

int main()
{
    const int n = 64, batch = 3;
    std::vector<float> host(batch * n * n);
    for (size_t i = 0; i < host.size(); i++)
        host[i] = i % 13 - 6.0f;
    float *in, *out, **table, *pointers[2 * batch];
    CHECK(cudaMalloc(&in, host.size() * sizeof(float)));
    CHECK(cudaMalloc(&out, host.size() * sizeof(float)));
    CHECK(cudaMalloc(&table, sizeof pointers));
    for (int i = 0; i < batch; i++) {
        pointers[i] = in + i * n * n;
        pointers[batch + i] = out + i * n * n;
    }
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    CHECK(cublasSetVector(host.size(), sizeof(float), host.data(), 1, in, 1));
    CHECK(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice));
    float one = 1, zero = 0, norm;
    CHECK(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, table, n, table, n,
                             &zero, table + batch, n, batch));
    CHECK(cublasSnrm2(handle, n * n, out, 1, &norm));
    CHECK(cublasSscal(handle, n * n, &norm, out, 1));
    print_sum(out, host.size());
    CHECK(cublasDestroy(handle));
}
