// The lines of `dump`.
#pragma once

#include "tools/cutrace/formats/folding.h"

struct listing {
    struct trace *trace;
    bool verbose, times, stacks, threads;

    struct text line;
    int64_t launch; // the latest outermost one that was shown like its source
};

// These take a listing as their context, as a folding's functions do.
void listing_print_call(const struct call *call, void *context);
void listing_print_fold(const struct fold *fold, void *context);
