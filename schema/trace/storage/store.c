#include "schema/trace/storage/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "schema/trace/storage/side_files.h"

bool store_fail(struct store *store, char *error)
{
    if (store->error)
        free(error);
    else
        store->error = error;
    return false;
}

bool store_fail_with_errno(struct store *store)
{
    return store_fail(store, duplicate(errno == ENOSPC ? "the disk is full" : strerror(errno)));
}

bool store_read_file(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    return file_read(store->file, bytes, size, offset) ||
           store_fail(store, format_string("cannot read %s: %s", store->path, strerror(errno)));
}

static bool write_file(struct store *store, const void *bytes, size_t size, uint64_t offset)
{
    return file_write(store->file, bytes, size, offset) || store_fail_with_errno(store);
}

struct store *store_adopt(const char *path, int file)
{
    struct store *store = allocate(sizeof *store);
    *store = (struct store){
        .read = store_read_file, .path = duplicate(path), .file = file, .size = file_size(file)};
    return store;
}

struct store *store_create(const char *path)
{
    char *target = trace_target(path);
    struct store *store = store_adopt(target, -1);
    free(target);
    store->write = write_file;
    store->file = file_create(store->path);
    if (store->file < 0) {
        store->lost_name = errno == EEXIST;
        store_fail_with_errno(store);
    }
    return store;
}

void store_close(struct store *store)
{
    if (store->release)
        store->release(store);
    if (store->file >= 0)
        close(store->file);
    free(store->path);
    free(store->error);
    free(store);
}
