// Part of a host arena is pinned again while an earlier registration still covers it.
// expect: 712
// facts:
// kind: register-overlap
#include "case.h"

__global__ void invert(unsigned char *bytes) {
    bytes[blockIdx.x * blockDim.x + threadIdx.x] ^= 0xff;
}

int main() {
    const size_t unit = 65536;
    unsigned char *arena = (unsigned char *)aligned_alloc(unit, 8 * unit);
    memset(arena, 1, 8 * unit);
    unsigned char *inbox = arena, *outbox = arena + 2 * unit, *journal = arena + 7 * unit;

    unsigned char *device;
    CHECK(cudaMalloc(&device, 3 * unit));
    CHECK(cudaHostRegister(inbox, 3 * unit, cudaHostRegisterDefault)); // CAUSE
    CHECK(cudaHostRegister(journal, unit, cudaHostRegisterDefault));
    CHECK(cudaMemcpy(device, inbox, 3 * unit, cudaMemcpyHostToDevice));
    invert<<<3 * unit / 256, 256>>>(device);
    CHECK(cudaMemcpy(journal, device, unit, cudaMemcpyDeviceToHost));

    CHECK(cudaHostRegister(outbox, 3 * unit, cudaHostRegisterDefault)); // FAILS
    CHECK(cudaMemcpy(outbox, device, 3 * unit, cudaMemcpyDeviceToHost));

    CHECK(cudaHostUnregister(outbox));
    CHECK(cudaHostUnregister(journal));
    CHECK(cudaFree(device));
    free(arena);
    puts("ok");
    return 0;
}
