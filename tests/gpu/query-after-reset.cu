// An exit handler asks whether its buffer still exists after the device was reset, as cuFFT's does.
#include <cuda.h>

#include "../programs/program.h"

static int *table;

static void release_table()
{
    unsigned long long id = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = &id;
    CHECK(cuPointerGetAttributes(1, &name, &value, (CUdeviceptr)table));
    printf("%s\n", id ? "still there" : "gone");
}

int main()
{
    CHECK(cudaMalloc(&table, 4096));
    atexit(release_table);
    CHECK(cudaMemset(table, 1, 4096));
    print_sum(table, 1024);
    CHECK(cudaDeviceReset());
}
