// What SQLite takes for a file. It reaches a trace through a store alone, so it takes no lock,
// makes no side file, and never sees a path.
#pragma once

#include "schema/trace/storage/file.h"

struct store {
    // Both return false once they have set `error`. A store that is only read has no `write`.
    bool (*read)(struct store *store, void *bytes, size_t size, uint64_t offset);
    bool (*write)(struct store *store, const void *bytes, size_t size, uint64_t offset);
    void (*release)(struct store *store); // frees `context`
    void *context;
    char *path;
    int file; // or -1
    uint64_t size;
    bool is_live;
    struct store *wal; // the write-ahead log of a trace that has one
    char *error;       // the first
    bool lost_name;    // to another writer, while the file was being made
};

// Both read the file as it is. The first takes over `file`, and the second calls file_create().
struct store *store_adopt(const char *path, int file);
struct store *store_create(const char *path);
void store_close(struct store *store);

// Reads what is in the file, whatever has replaced `read`.
bool store_read_file(struct store *store, void *bytes, size_t size, uint64_t offset);

// Both return false. The first takes over `error`.
bool store_fail(struct store *store, char *error);
bool store_fail_with_errno(struct store *store);

// For sqlite3_open_v2() or ATTACH, until the store is closed. The caller frees it.
char *store_uri(struct store *store);
