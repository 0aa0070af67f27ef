// How the program came to a call: the user's own frames, and the open NVTX ranges.
#pragma once

#include "analysis/explain/diagnosis.h"

// Adds "step 3/backward" for the ranges that were open at a time, or nothing.
void traceback_add_ranges(struct text *text, struct trace *trace, const struct call *call,
                          int64_t time);

// Prints a line for each of the user's frames, or for each frame of all, innermost first.
void traceback_print_frames(FILE *stream, struct trace *trace, const struct call *call, bool whole,
                            int indent);

// What follows an explanation: the tracebacks of its call and of its likeliest suspect, if they say
// more than one line. With `whole`, the stacks of its call and of all related ones.
void traceback_print(FILE *stream, struct trace *trace, const struct diagnosis *diagnosis,
                     bool whole);

// Adds `traceback`, and `ranges` as they were at a time. Both are empty for a call with the id 0.
void traceback_add_json(cJSON *object, struct trace *trace, const struct call *call, int64_t time);

// Adds `stack`, with all frames.
void traceback_add_json_stack(cJSON *object, struct trace *trace, const struct call *call);
