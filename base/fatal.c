#include "base/fatal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static void report(const char *prefix, const char *format, va_list arguments)
{
    struct text message = {0};
    text_add(&message, "cutrace: %s", prefix);
    text_add_list(&message, format, arguments);
    fflush(stdout);
    text_print_line(&message, stderr);
    text_free(&message);
}

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("", format, arguments);
    va_end(arguments);
    // Exit handlers could wait for a driver or a thread that the failure left stuck.
    _Exit(status);
}

void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("warning: ", format, arguments);
    va_end(arguments);
}

void inform(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("", format, arguments);
    va_end(arguments);
}

static void *checked(void *memory)
{
    if (!memory) {
        fputs("cutrace: out of memory\n", stderr);
        _Exit(STATUS_CANNOT);
    }
    return memory;
}

void *allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *reallocate(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *duplicate(const char *string)
{
    return checked(strdup(string));
}

char *format_string(const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return text.data;
}
