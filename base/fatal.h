// Messages for the user, and allocation that cannot fail.
//
// The error convention: a command that cannot go on calls die() with the cause and, where there is
// one, the remedy. A function whose caller has a choice returns false or NULL. Code that runs
// inside the traced program uses nothing from this file.
#pragma once

#include <stddef.h>

enum exit_status {
    STATUS_DONE = 0,
    STATUS_DIFFERENT = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_CANNOT = 3,
    STATUS_RECORD_FAILED = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// These write a line to stderr, with control characters escaped.
_Noreturn void die(int status, const char *format, ...) PRINTF_LIKE(2);
void warn(const char *format, ...) PRINTF_LIKE(1);
void inform(const char *format, ...) PRINTF_LIKE(1);

// The caller frees the results. allocate() zeroes its memory.
void *allocate(size_t size);
void *reallocate(void *memory, size_t size);
char *duplicate(const char *string);
char *format_string(const char *format, ...) PRINTF_LIKE(1);
