// A download reads past its source. Its target is sound, though device memory once lay there.
// expect: 1
// facts: 4096 256
// kind: allocation-too-small
#include <sys/mman.h>
#include "case.h"

int main() {
    const size_t size = 256 << 20;
    char *result, *scratch;
    CHECK(cudaMalloc(&result, 256)); // CAUSE
    CHECK(cudaMalloc(&scratch, size));
    CHECK(cudaFree(scratch));
    void *host = mmap(scratch + size / 2, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(host != scratch + size / 2);
    CHECK(cudaMemcpy(host, result, 4096, cudaMemcpyDeviceToHost)); // FAILS
    puts("ok");
    return 0;
}
