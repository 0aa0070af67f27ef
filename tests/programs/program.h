// What the healthy programs share. Each prints the same on every run, and must replay bit for bit.
#ifndef PROGRAM_H
#define PROGRAM_H

#include <vector>

#include "../cases/case.h"

template <typename T> static void print_sum(const T *device, size_t count)
{
    std::vector<T> host(count);
    CHECK(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (T value : host)
        sum += value;
    printf("%.1f\n", sum);
}

#endif
