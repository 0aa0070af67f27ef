// Folds what a program repeats while it does nothing: queries from one line, and runs of polls.
// Calls go in by their ids, and come out in that order, alone or as a fold in place of its first.
#pragma once

#include "schema/trace/trace.h"

// Outermost calls of one thread and source line. Polls also have one API and one result.
struct fold {
    struct call first, last;
    int64_t count;
    bool are_polls;
    bool are_alike; // in their API and their arguments
};

struct folding {
    struct trace *trace;
    void (*on_call)(const struct call *call, void *context);
    void (*on_fold)(const struct fold *fold, void *context);
    void *context;

    VECTOR(struct fold) folds; // since the latest call that did something
    VECTOR(struct held_call) held;
    struct map hidden; // a thread to the last id that is nested in one of its folds
};

void folding_add(struct folding *folding, const struct call *call);
void folding_flush(struct folding *folding); // ends the folds so far
void folding_end(struct folding *folding);

// "(682 polls up to call 1527, in 13.738 s)". Queries have their time only if that is asked for.
void fold_add_count(struct text *text, const struct fold *fold, bool with_time);
