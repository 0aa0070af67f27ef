// Which calls `dump` shows.
#pragma once

#include "tools/cutrace/commands/command.h"

// As the user typed it. Zero means any.
struct criteria {
    struct call_filter filter; // what the trace can be asked directly
    const char *kernel;
    string_list excluded;
    const char *stream, *address, *line;
    int64_t last;
};

struct selection;

// Ends the command if a criterion cannot be read. The criteria must outlast the selection.
struct selection *selection_begin(struct trace *trace, const struct criteria *criteria);
bool selection_next(struct selection *selection, struct call *call);

// If no call matched, it says so, and what might.
void selection_end(struct selection *selection);
