// Gives the driver one kind of bad argument, chosen by number, and prints its answers.
#include <stdint.h>
#include <sys/mman.h>

#include "../cases/driver.h"

enum { PAGE = 4096 };

int main(int argc, char **argv)
{
    start_driver();
    setvbuf(stdout, NULL, _IONBF, 0);
    char *page =
        mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + PAGE, PAGE, PROT_NONE);
    memset(page, 0x7e, PAGE - 1);
    char *wild = page + PAGE;
    CUdeviceptr device;
    CUmodule module;
    CHECK(cuMemAlloc(&device, 4 * (size_t)PAGE));
    switch (argc > 1 ? argv[1][0] : 0) {
    case '0':
        printf("%d\n", cuMemAlloc(NULL, 4));
        printf("%d\n", cuMemAlloc(&device, SIZE_MAX));
        printf("%d\n", cuMemcpyHtoD(device, wild, 0));
        printf("%d\n", cuMemcpyHtoD(device, page, SIZE_MAX));
        printf("%d\n", cuMemcpyHtoD(device, page, 1 << 30));
        printf("%d\n", cuMemcpyHtoD(0, wild, 4));
        printf("%d\n", cuMemcpy2D(NULL));
        printf("%d\n", cuMemHostRegister(wild, PAGE, 0));
        printf("%d\n", cuModuleLoadData(&module, NULL));
        printf("%d\n", cuModuleLoadData(&module, page));
        printf("%d\n", cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, (void **)wild, NULL));
        printf("%d\n", cuLaunchKernelEx(NULL, NULL, NULL, NULL));
        break;
    case '1':
        printf("%d\n", cuMemcpyHtoD(device, page, 2 * (size_t)PAGE)); // FAILS
        break;
    default:
        printf("%d\n", cuModuleLoadData(&module, wild));
    }
    return 0;
}
