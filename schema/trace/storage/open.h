// Opens a trace's file as a store that holds still and is never written to, whether the trace is
// finished, live, killed or copied.
#pragma once

#include "schema/trace/storage/store.h"

// Ends the command if the file cannot be read. The store's errors are whole messages.
struct store *store_open(const char *path);
