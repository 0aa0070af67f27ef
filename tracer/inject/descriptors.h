// Descriptors that the tracer keeps open in the program.
#pragma once

#include <fcntl.h>
#include <unistd.h>

// With stdout closed, the next file takes its number, and would get what the program prints.
static inline int descriptor_set_aside(int number)
{
    if (number < 0 || number > STDERR_FILENO)
        return number;
    int moved = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(number);
    return moved;
}
