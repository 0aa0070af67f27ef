// The calling thread's Python stack, read from CPython's own structures.
//
// This takes no lock and runs no Python. A thread's frames, and the code that they refer to, cannot
// change while that thread is inside a CUDA call.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_frame {
    const void *code;
    const void *file;
    const void *function;
    intptr_t instruction; // a byte offset
    uint64_t identity;    // tells the code from earlier code at its address
};

// Looks for an interpreter in the process. With none, or an unknown one, stacks are empty.
void python_start(void);
bool python_is_present(void);

// Innermost first.
size_t python_stack(struct python_frame *frames, size_t capacity);
int python_line(const struct python_frame *frame);

// Writes a frame's file or function as UTF-8, and returns its size with the closing null.
size_t python_text(const void *string, char *buffer, size_t capacity);
