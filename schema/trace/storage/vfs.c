// The SQLite VFS behind store_uri(). A file's name is the address of its store.
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/storage/store.h"

#define VFS_NAME "cutrace"

struct handle {
    sqlite3_file file;
    struct store *store;
};

static sqlite3_vfs *system_vfs;

static struct store *store_of(sqlite3_file *file)
{
    return ((struct handle *)file)->store;
}

static int read_store(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    struct store *store = store_of(file);
    size_t present = smaller(size, store->size - smaller(offset, store->size));
    if (present && !store->read(store, bytes, present, offset))
        return SQLITE_IOERR_READ;
    memset((char *)bytes + present, 0, size - present);
    return present == (size_t)size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_store(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct store *store = store_of(file);
    if (!store->write || !store->write(store, bytes, size, offset))
        return SQLITE_IOERR_WRITE;
    store->size = larger(store->size, offset + size);
    return SQLITE_OK;
}

static int refuse_truncating(sqlite3_file *file, sqlite3_int64 size)
{
    (void)file;
    (void)size;
    return SQLITE_IOERR_TRUNCATE;
}

static int get_size(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)store_of(file)->size;
    return SQLITE_OK;
}

static int do_nothing(sqlite3_file *file)
{
    (void)file;
    return 0;
}

static int ignore_request(sqlite3_file *file, int level)
{
    (void)level;
    return do_nothing(file);
}

static int find_no_lock(sqlite3_file *file, int *locked)
{
    *locked = false;
    return do_nothing(file);
}

static int know_no_control(sqlite3_file *file, int operation, void *argument)
{
    (void)file;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = do_nothing,
    .xRead = read_store,
    .xWrite = write_store,
    .xTruncate = refuse_truncating,
    .xSync = ignore_request,
    .xFileSize = get_size,
    .xLock = ignore_request,
    .xUnlock = ignore_request,
    .xCheckReservedLock = find_no_lock,
    .xFileControl = know_no_control,
    .xSectorSize = do_nothing,
    .xDeviceCharacteristics = do_nothing,
};

// NULL for a side file that the store does not have.
static struct store *store_named(const char *name)
{
    char *suffix;
    struct store *store = (struct store *)(uintptr_t)strtoull(name, &suffix, 16);
    return !*suffix ? store : strcmp(suffix, "-wal") == 0 ? store->wal : NULL;
}

static int open_store(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                      int *granted)
{
    (void)vfs;
    bool temporary = !name;
    if (temporary)
        return system_vfs->xOpen(system_vfs, name, file, flags, granted);
    struct store *store = store_named(name);
    *(struct handle *)file =
        (struct handle){.file.pMethods = store ? &methods : NULL, .store = store};
    if (granted)
        *granted = store && store->write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    return store ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int delete_nothing(sqlite3_vfs *vfs, const char *name, int sync)
{
    (void)vfs;
    (void)name;
    (void)sync;
    return SQLITE_OK;
}

static int find_store(sqlite3_vfs *vfs, const char *name, int flags, int *found)
{
    (void)vfs;
    (void)flags;
    *found = store_named(name) != NULL;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int capacity, char *full)
{
    (void)vfs;
    sqlite3_snprintf(capacity, full, "%s", name);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    // Counting allocations takes a lock for each. This has an effect only before the first use.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    static sqlite3_vfs vfs;
    system_vfs = sqlite3_vfs_find(NULL);
    vfs = *system_vfs;
    vfs.szOsFile = (int)larger(vfs.szOsFile, sizeof(struct handle));
    vfs.zName = VFS_NAME;
    vfs.xOpen = open_store;
    vfs.xDelete = delete_nothing;
    vfs.xAccess = find_store;
    vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&vfs, false);
}

char *store_uri(struct store *store)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return format_string("file:%" PRIxPTR "?vfs=" VFS_NAME "&mode=%s", (uintptr_t)store,
                         store->write ? "rw" : "ro");
}
