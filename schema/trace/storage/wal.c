#include "schema/trace/storage/wal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fatal.h"
#include "schema/trace/storage/page.h"
#include "schema/trace/storage/side_files.h"

struct wal {
    struct store *trace;
    struct stat opened;
};

static bool is_unchanged(const struct wal *wal)
{
    const struct stat *then = &wal->opened;
    struct stat now;
    return fstat(wal->trace->wal->file, &now) == 0 && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

// Reads either file. No lock holds them still, so any change to the log ends the reading.
static bool read_unchanged(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    const struct wal *wal = store->context;
    struct store *trace = wal->trace;
    if (!store_read_file(store, bytes, size, offset))
        return store_fail(trace, duplicate(store->error));
    return is_unchanged(wal) ||
           store_fail(trace, format_string("%s changed while it was read. Try again when the "
                                           "program that writes %s has finished",
                                           trace->path, trace->wal->path));
}

static void release(struct store *store)
{
    store_close(store->wal);
    free(store->context);
}

bool wal_attach(struct store *store)
{
    unsigned char version = 0;
    if (!file_read(store->file, &version, 1, HEADER_READ_VERSION) || version != VERSION_WAL)
        return true;
    struct wal *wal = allocate(sizeof *wal);
    char *path = side_file_path(store->path, "-wal");
    struct store *log = store_adopt(path, -1);
    free(path);
    wal->trace = store;
    store->wal = log;
    store->context = log->context = wal;
    store->release = release;
    log->file = file_open(log->path);
    if (log->file < 0 || fstat(log->file, &wal->opened) != 0)
        return errno == ENOENT || errno == ENAMETOOLONG;
    log->size = wal->opened.st_size;
    store->read = log->read = read_unchanged;
    return true;
}

const char *wal_missing(const struct store *store)
{
    return store->wal && store->wal->file < 0 ? store->wal->path : NULL;
}
