// Explanations as text for people.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "tools/cutrace/formats/plain_call.h"

// The first two lines of an explanation: "cuMemFree returned … (call 9)" and "at main, add.cu:57".
void plain_add_heading(struct text *text, struct trace *trace, const struct diagnosis *diagnosis);
void plain_add_place(struct text *text, struct trace *trace, const struct call *call);

// The message, less what the heading has of it.
const char *plain_message(const struct diagnosis *diagnosis);

// "main, add.cu:57", or as much of that as is known.
void plain_add_frame(struct text *text, const struct frame *frame);

// `label` is "error", "handled" for a failure that the program dealt with, or "suspect".
void plain_print_diagnosis(FILE *stream, struct trace *trace, const struct diagnosis *diagnosis,
                           const char *label);

// "status 1", "signal 11 (Segmentation fault)" or "unknown". The caller frees it.
char *plain_describe_end(struct trace *trace);

// As in "error: ", in colour on a terminal.
void plain_print_label(FILE *stream, const char *label);
