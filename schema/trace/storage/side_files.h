// A trace's name, and the files that can lie beside it: its undo log, and those of SQLite's own.
#pragma once

#include <stdbool.h>

#define BEING_RECORDED                                                                             \
    "is being recorded by another cutrace. Give each its own file, as in -o 'rank-%%q{RANK}.db'"

// The file that a name leads to through links, which need not exist. The caller frees it.
char *trace_target(const char *path);

// They lie beside a link's target. The caller frees the result.
char *side_file_path(const char *trace, const char *suffix);

// These return false with errno set. The second takes the side files along, and replaces `to`.
bool side_files_remove(const char *path);
bool trace_move(const char *from, const char *to);

// Whether a file starts as a trace does.
bool trace_is_at(const char *path);

// Removes a file of no bytes, or a trace with no calls that would replace PATH.old. Returns whether
// it did.
bool trace_remove_if_empty(const char *path);

// Why a new trace cannot take this name without a loss, or NULL. The caller frees it.
char *trace_name_problem(const char *path);

// Clears a name for a new trace. A file there moves to PATH.old unless it is empty, and side files
// that have no trace are removed. Returns false with errno set.
bool trace_keep_old(const char *path);
