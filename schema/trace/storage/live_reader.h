// Reads a trace whose recording has not ended, as it was at one commit. The recorder never learns
// of it: a page that has changed since is taken back with the undo log.
#pragma once

#include "schema/trace/storage/store.h"

// Makes the store show the latest commit. Returns false, and leaves it alone, if the trace is
// finished. Ends the command if a copy is not whole.
bool live_reader_attach(struct store *store);
