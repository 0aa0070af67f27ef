// The files that can lie beside a trace: its undo log, and those of SQLite's own.
#pragma once

#include <stdbool.h>

// They lie beside a link's target. The caller frees the result.
char *side_file_path(const char *trace, const char *suffix);

// Clears a name for a new trace. A file there moves to PATH.old with its side files, and side files
// that have no trace are removed. Returns false with errno set.
bool trace_keep_old(const char *path);
