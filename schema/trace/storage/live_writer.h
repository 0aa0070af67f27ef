// The file of a trace that is being recorded. After each commit it is a whole SQLite file.
//
// New pages go straight to the file, past the end that its header gives, so data is written once.
// Changes to committed pages wait in memory. A commit logs what they overwrite (undo.h), writes
// them, and writes page 0 last. Nothing here waits for a reader or needs a lock.
//
// A page that a commit has freed counts as new again, once no reader can be at an earlier commit.
#pragma once

#include "base/map.h"
#include "schema/trace/storage/free_pages.h"
#include "schema/trace/storage/seal.h"
#include "schema/trace/storage/spool.h"
#include "schema/trace/storage/store.h"

struct live_writer {
    struct store *store;
    struct live_files files;
    struct spool *spool;
    uint64_t log_limit;  // in bytes
    struct stamp latest; // of the last commit
    struct map changed;  // struct page *, by number
    int watchdog;        // or -1
    bool reuses_pages, minds_readers;
    bool has_leases; // by which the file system tells of any reader
    struct free_pages reusable;
};

// Errors are in `store`, and nothing is committed after one.
void live_writer_create(struct live_writer *live, const char *path);

// For a database that frees pages, before any other program can have it open.
void live_writer_reuse_pages(struct live_writer *live);

// Whether another program has the file open, as far as can be told.
bool live_writer_is_read(const struct live_writer *live);

// Writes the new pages that are still in memory.
void live_writer_flush(struct live_writer *live);

// Keeps SQLite's readers out until the end of the next commit. False if one is reading now.
bool live_writer_lock(struct live_writer *live);

// Publishes what SQLite has written, which must be a whole transaction.
void live_writer_commit(struct live_writer *live);

// Makes an ordinary SQLite file of the last commit, and removes the log.
void live_writer_seal(struct live_writer *live);
void live_writer_close(struct live_writer *live);
