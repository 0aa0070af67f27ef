// The fake driver's kernels. The handle of each is its name, and it has two parameters of 8 bytes.
#pragma GCC visibility push(default)
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    *name = memcmp(hfunc, "_Z5", 3) ? "_Z1kPPfl" : "_Z5limitPil";
    return memcmp(hfunc, *name, strlen(*name)) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    if (getenv("FAKE_PARAMETERS_FAIL"))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *offset = 8 * index;
    *size = 8;
    return index < 2 ? cuKernelGetName(&(const char *){NULL}, kernel) : CUDA_ERROR_INVALID_VALUE;
}
