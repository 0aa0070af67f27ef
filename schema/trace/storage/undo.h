// The undo log beside a live trace: the bytes that the latest commits overwrote. It takes a page
// back to an earlier commit, from any later state or mix of states. Nothing in it is trusted, as
// the page's own stamp must prove the result.
#pragma once

#include "base/map.h"
#include "schema/trace/storage/page.h"

#define UNDO_SUFFIX "-undo"

// Adds what it takes to turn `after` into `before` at the end of the log. Returns false with errno
// set.
bool undo_append(int log, uint32_t number, const struct page *before, const struct page *after);

// Drops the older records of a log that has outgrown `limit` bytes. Returns false with errno set.
bool undo_trim(int log, uint64_t limit);

// Whether the log is of that commit's recording.
bool undo_belongs(int log, struct stamp commit);

// Adds to `pages`, by number, a struct page as it was at a commit for each one that has changed
// since. Those that it has already, or that cannot be restored, are left out. Returns whether
// all could be.
bool undo_restore(int log, int trace, struct stamp commit, struct map *pages);
