#include "tracer/inject/assertions.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "tracer/inject/frameworks/modules.h"

// A line names the function with all its template arguments, and the condition comes last.
enum { MOST_KEPT = 8, LONGEST_LINE = 16384 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char lines[MOST_KEPT][LONGEST_LINE]; // the one after those kept is being printed
static size_t kept, sent, length;

// Each thread that fails prints a line, so only the first of each assertion is of use.
static bool is_new_assertion(const char *line)
{
    const char *block = strstr(line, ": block: [");
    if (!block || !strstr(block, "] Assertion `"))
        return false;
    for (size_t i = 0; i < kept; i++) {
        if (strncmp(lines[i], line, block - line + 1) == 0)
            return false;
    }
    return true;
}

static void add_piece(const char *format, va_list arguments)
{
    char *line = lines[kept];
    int size = vsnprintf(line + length, LONGEST_LINE - length, format, arguments);
    length = smaller(length + (size > 0 ? size : 0), LONGEST_LINE - 1);
    char *end = strchr(line, '\n');
    if (!end && length < LONGEST_LINE - 1)
        return;
    *(end ? end : line + length) = '\0';
    kept += is_new_assertion(line);
    length = 0;
}

static int print_for_driver(FILE *stream, const char *format, va_list arguments)
{
    if (stream == stderr) {
        int program_errno = errno;
        va_list copy;
        va_copy(copy, arguments);
        pthread_mutex_lock(&lock);
        if (kept < MOST_KEPT)
            add_piece(format, copy);
        pthread_mutex_unlock(&lock);
        va_end(copy);
        errno = program_errno;
    }
    return vfprintf(stream, format, arguments);
}

void assertions_start(void)
{
    modules_hook_caller("libcuda.so",
                        &(struct hook){"vfprintf", print_for_driver, &(void *){vfprintf}});
}

void assertions_send(struct traced_thread *thread)
{
    pthread_mutex_lock(&lock);
    size_t first = sent;
    size_t end = sent = kept;
    pthread_mutex_unlock(&lock);
    for (size_t i = first; i < end; i++)
        channel_send(thread, RECORD_LOG, &(struct record_note){0}, sizeof(struct record_note),
                     lines[i], strlen(lines[i]));
}
