// Reads the program's memory through pointers that may be bad, without faulting.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Returns how many bytes could be read.
size_t peek_some(void *to, uint64_t from, size_t size);
bool peek(void *to, uint64_t from, size_t size);

// The length of a string, or of its readable part, up to `limit`.
size_t peek_string_length(uint64_t from, size_t limit);
