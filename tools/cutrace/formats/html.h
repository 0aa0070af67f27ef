// Writes HTML and SVG. Tags and attributes are the caller's own constants and numbers; everything
// else goes through the functions that escape it.
#pragma once

#include "schema/trace/trace.h"

void html_text(FILE *stream, const char *format, ...) PRINTF_LIKE(2);

// An element with text in it. `tag` may carry attributes, as in "td class=number".
void html_element(FILE *stream, const char *tag, const char *format, ...) PRINTF_LIKE(3);

// A `pre` element with the lines that are printed to `lines` in between, or nothing if there are
// none. The struct must not move meanwhile.
struct html_block {
    FILE *lines;
    char *text;
    size_t size;
};
void html_block_begin(struct html_block *block);
void html_block_end(struct html_block *block, FILE *stream);

// "add.cu:57", or nothing if the call has no known line.
void html_location(FILE *stream, struct trace *trace, const struct call *call);

// Amounts for people, as in "1.5 MiB" and "20 ms".
struct amount {
    char text[32];
};
struct amount amount_of_bytes(uint64_t bytes);
struct amount amount_of_time(uint64_t nanoseconds);
