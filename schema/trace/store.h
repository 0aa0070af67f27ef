// What SQLite takes for a file. It reaches a trace through a store alone, so it takes no lock,
// makes no side file, and never sees a path.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct store {
    // Both return false once they have set `error`. A store that is only read has no `write`.
    bool (*read)(struct store *store, void *bytes, size_t size, uint64_t offset);
    bool (*write)(struct store *store, const void *bytes, size_t size, uint64_t offset);
    int file;
    uint64_t size;
    struct store *wal; // the write-ahead log of a trace that has one
    char *error;       // the first
};

// Makes an empty file that only its owner can read. It must not exist.
struct store store_create(const char *path);
void store_close(struct store *store);

// Takes over `error`, and returns false.
bool store_fail(struct store *store, char *error);
bool store_fail_with_errno(struct store *store);

// For sqlite3_open_v2() or ATTACH, for as long as the store stays in its place. The caller frees
// it.
char *store_uri(struct store *store);

// All of the bytes, or false with errno set. What lies past the end of a file reads as zeros.
bool file_read(int file, void *bytes, size_t size, uint64_t offset);
bool file_write(int file, const void *bytes, size_t size, uint64_t offset);
uint64_t file_size(int file);

// Sets the lock that SQLite's readers share and its writers hold alone to F_RDLCK, F_WRLCK or
// F_UNLCK. Returns false if another holder is in the way; a file system without locks has none.
bool file_lock(int file, short type);

// Whether another program reads the file, or is changing it, as far as locks can tell.
bool file_has_reader(int file);
bool file_has_writer(int file);
