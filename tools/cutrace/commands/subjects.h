// The stream, the memory and the source line that `dump` is asked about, and whether a call
// concerns them.
#pragma once

#include "schema/trace/trace.h"

// How a subject was named: by its value, or by one of the labels of formats/labels.h.
enum subject_form { FORM_NONE, FORM_VALUE, FORM_STREAM, FORM_ALLOCATION, FORM_TENSOR };

struct subject {
    enum subject_form form;
    uint64_t number;
};

struct subjects {
    struct trace *trace;
    struct subject stream, memory;
    char *file;        // "" for any, and NULL if no line is asked for
    int64_t lines[2];  // the first and the last
    struct map stacks; // to 1 if it does not pass there, and to 2 if it does
};

// Each text may be NULL. Ends the command if one cannot be read.
struct subjects subjects_parse(struct trace *trace, const char *stream, const char *address,
                               const char *line);
void subjects_free(struct subjects *subjects);

// Whether an outermost call, with its nested ones, concerns all that were named.
bool subjects_match(struct subjects *subjects, const struct call *call);
