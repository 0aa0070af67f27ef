// A steady view of a trace's file, which is never written to: of a finished trace as it is, and of
// a live, killed or copied one as it was at its last commit.
#pragma once

#include "schema/trace/store.h"

// Ends the command if the file cannot be read. The store's errors are whole messages.
struct store *snapshot_open(const char *path);
void snapshot_close(struct store *store);

// The write-ahead log that a trace of format 1 or 2 may have had, if it is not there. Else NULL.
const char *snapshot_missing_wal(const struct store *store);
