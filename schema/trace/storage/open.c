#include "schema/trace/storage/open.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/storage/live_reader.h"
#include "schema/trace/storage/side_files.h"
#include "schema/trace/storage/wal.h"

#define LOCK_PATIENCE (2 * SECOND)

enum { PAUSE_MICROSECONDS = 20000 };

static _Noreturn void refuse(const char *path, int error)
{
    const char *remedy = "Name a trace made by 'cutrace record PROGRAM'";
    if (error == EACCES || error == EPERM)
        remedy = "A trace is private to its owner, who can share it with chmod";
    else if (error == ENAMETOOLONG)
        remedy = "Name it by a shorter path, such as from its own folder";
    die(STATUS_BAD_INPUT, "cannot open %s: %s. %s", path, strerror(error), remedy);
}

static void wait_for_lock(const struct store *store)
{
    int64_t deadline = clock_now() + LOCK_PATIENCE;
    while (!file_lock(store->file, F_RDLCK)) {
        if (clock_now() > deadline)
            die(STATUS_BAD_INPUT,
                "%s is locked by a program that is changing it. Try again when that has finished",
                store->path);
        usleep(PAUSE_MICROSECONDS);
    }
}

static void refuse_hot_journal(const struct store *store)
{
    static const unsigned char magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    unsigned char start[sizeof magic];
    char *path = side_file_path(store->path, "-journal");
    int journal = file_open(path);
    if (journal >= 0 && !file_has_writer(store->file) &&
        file_read(journal, start, sizeof start, 0) && memcmp(start, magic, sizeof magic) == 0)
        die(STATUS_BAD_INPUT,
            "%s holds an unfinished change by an SQLite tool. Open %s in sqlite3 to undo that, or "
            "remove the journal if it is of another file",
            path, store->path);
    if (journal >= 0)
        close(journal);
    free(path);
}

struct store *store_open(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        die(STATUS_BAD_INPUT, "%s is not a file. Name a trace made by 'cutrace record PROGRAM'",
            path);
    int file = file_open(path);
    if (file < 0)
        refuse(path, errno);
    struct store *store = store_adopt(path, file);
    const char *unpacker = file_unpacker(file);
    if (unpacker)
        die(STATUS_BAD_INPUT, "%s is compressed. Unpack it first, with %s", store->path, unpacker);
    if (live_reader_attach(store))
        return store;

    // Any SQLite tool may be changing a finished trace.
    wait_for_lock(store);
    refuse_hot_journal(store);
    store->size = file_size(file);
    if (!wal_attach(store))
        refuse(store->wal->path, errno);
    return store;
}
