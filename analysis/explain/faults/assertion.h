// A kernel's failed assertion, read from the line that the driver prints for each thread.
#pragma once

#include "base/text.h"
#include "schema/trace/trace.h"

struct assertion {
    char *text; // as the driver printed it, or NULL; the caller frees it
    uint64_t block[3], thread[3];
};

// That of the first thread in some output, and of the thread block `focus` if that is given.
struct assertion assertion_find(const char *output, const uint64_t *focus);

bool assertion_is_line(const char *line);

// The lines that the recording kept of a process's fault.
string_list assertion_recorded_lines(struct trace *trace, int64_t process);

// "`x < n`, in f at file.cu:12, by thread [3,0,0] of block [0,0,0]."
void assertion_describe(struct text *text, const struct assertion *assertion);

// Whether two lines come from one assertion in the source.
bool assertion_is_same(const char *a, const char *b);

enum assertion_match {
    ASSERTION_ELSEWHERE, // or in a function that the kernel calls
    ASSERTION_IN_LIKE_FILE,
    ASSERTION_IN_KERNEL,
};
enum assertion_match assertion_match(const struct assertion *assertion, const char *signature);
