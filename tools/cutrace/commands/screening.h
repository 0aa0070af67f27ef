// A bad trace ends the process that reads it. So for a command that takes many, a child reads
// ahead, and says why it cannot read one.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// A struct with the first three fields set is a new one.
struct screening {
    char *const *paths;
    int count;
    void (*read)(const char *path);
    int next;
    pid_t child;
    int passed; // a pipe, with a byte for each trace that the child has read
};

// Whether the next trace can be read. It must be asked of each.
bool screening_passes(struct screening *screening);
