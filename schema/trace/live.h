// The file of a trace that is being recorded. After each commit it is a whole SQLite file.
//
// New pages go straight to the file, past the end that its header gives, so data is written once.
// Changes to committed pages wait in memory. A commit logs what they overwrite (undo.h), writes
// them, and writes page 0 last. Nothing here waits for a reader or needs a lock.
#pragma once

#include "base/map.h"
#include "schema/trace/spool.h"
#include "schema/trace/store.h"

struct live_file {
    struct store store;
    struct spool *spool;
    int log;
    char *log_path;
    uint64_t log_limit;  // in bytes
    struct stamp latest; // of the last commit
    struct map changed;  // struct page *, by number
    int guard;           // the socket that keeps the guard waiting, or -1
};

// Errors are in `store`, and nothing is committed after one.
void live_create(struct live_file *live, const char *path);

// Starts a process, in a session of its own, that seals the file if this one is killed.
void live_start_guard(struct live_file *live);

// Writes the new pages that are still in memory.
void live_flush(struct live_file *live);

// Keeps SQLite's readers out until the end of the next commit. False if one is reading now.
bool live_lock(struct live_file *live);

// Publishes what SQLite has written, which must be a whole transaction.
void live_commit(struct live_file *live);

// Makes an ordinary SQLite file of the last commit, and removes the log.
void live_seal(struct live_file *live);
void live_close(struct live_file *live);
