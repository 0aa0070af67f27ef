// Reading, writing and locking an open file.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TRACE_APPLICATION_ID = 0x43755472 };

// These two return -1 with errno set. The first never waits, even for a named pipe. The second
// makes a file that only its owner can read, and which must not exist.
int file_open(const char *path);
int file_create(const char *path);

// All of the bytes, or false with errno set. What lies past the end of a file reads as zeros.
bool file_read(int file, void *bytes, size_t size, uint64_t offset);
bool file_write(int file, const void *bytes, size_t size, uint64_t offset);
uint64_t file_size(int file);

// The program that unpacks a compressed file, or NULL for any other file.
const char *file_unpacker(int file);

// On NFS, the first sends what was written to the server, and returns false with errno set if that
// refuses it. The second drops what this host has cached of a file that has changed. On a local
// disk they do nothing.
bool file_publish(int file);
void file_refresh(const char *path);

// Sets the lock that SQLite's readers share and its writers hold alone to F_RDLCK, F_WRLCK or
// F_UNLCK. Returns false if another holder is in the way; a file system without locks has none.
bool file_lock(int file, short type);

// Whether another program reads the file, or is changing it, as far as locks can tell.
bool file_has_reader(int file);
bool file_has_writer(int file);

// Tells a recording, on any host, that this descriptor reads its file, until it is closed.
void file_pin(int file);
bool file_is_pinned(int file);

// Whether no other program has the file open. False too where the file system cannot tell.
bool file_is_ours_alone(int file);

// Marks a file as a recording's own, until every copy of the descriptor is closed. Returns false if
// it is another's, or no longer has that name.
bool file_claim(int file, const char *path);
bool file_is_claimed(int file);
bool file_is_at(int file, const char *path);
