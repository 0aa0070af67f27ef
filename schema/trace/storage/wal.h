// Reads a trace with SQLite's write-ahead log beside it, as earlier releases left one when they
// were killed. It needs no -shm file, no lock and no right to write.
#pragma once

#include "schema/trace/storage/store.h"

// Sets the store's `wal` if the trace's header asks for one. Returns false, with errno set, if that
// file is there and cannot be opened.
bool wal_attach(struct store *store);

// The path of the log that the header asks for, if it is not there. Else NULL.
const char *wal_missing(const struct store *store);
