#include "schema/trace/snapshot.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/side_files.h"
#include "schema/trace/undo.h"

#define LOCK_PATIENCE (2 * SECOND)

enum { RESTORE_TRIES = 5, PAUSE_MICROSECONDS = 20000 };

struct snapshot {
    struct store store;
    char *path;
    // Of a trace whose recording has not ended:
    struct stamp commit;
    char *log_path;
    int log;             // or -1
    int log_error;       // why it could not be opened
    struct map restored; // struct page *, by number
    int64_t next_catch_up;
    // Of a trace with a write-ahead log:
    struct wal {
        struct store store;
        char *path;
        struct stat opened;
    } wal;
};

static _Noreturn void refuse(const char *path, int error)
{
    const char *remedy = "Name a trace made by 'cutrace record PROGRAM'";
    if (error == EACCES || error == EPERM)
        remedy = "A trace is private to its owner, who can share it with chmod";
    else if (error == ENAMETOOLONG)
        remedy = "Name it by a shorter path, such as from its own folder";
    die(STATUS_BAD_INPUT, "cannot open %s: %s. %s", path, strerror(error), remedy);
}

// A named pipe must not make this wait.
static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool read_file(struct snapshot *snapshot, int file, void *bytes, size_t size,
                      uint64_t offset)
{
    return file_read(file, bytes, size, offset) ||
           store_fail(&snapshot->store,
                      format_string("cannot read %s: %s", snapshot->path, strerror(errno)));
}

static bool read_finished(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    return read_file((struct snapshot *)store, store->file, bytes, size, offset);
}

// Live traces

static bool has_log(const struct snapshot *snapshot)
{
    return snapshot->log >= 0 && undo_belongs(snapshot->log, snapshot->commit);
}

static char *describe_loss(const struct snapshot *snapshot)
{
    if (has_log(snapshot))
        return format_string("%s changed while it was read or copied, and %s does not reach back "
                             "to that moment. Read it or copy it again",
                             snapshot->path, snapshot->log_path);
    return format_string("%s was copied or stopped while it was being written, and needs %s: %s. "
                         "Copy the trace and then that file, or the finished trace",
                         snapshot->path, snapshot->log_path,
                         snapshot->log >= 0 ? "that is of another recording"
                                            : strerror(snapshot->log_error));
}

// The log forgets, so a reader takes what it may need from there while it can.
static void catch_up(struct snapshot *snapshot)
{
    int64_t start = clock_now();
    // Opening the files makes an NFS client drop what it has cached of them.
    close(open_to_read(snapshot->path));
    close(open_to_read(snapshot->log_path));
    undo_restore(snapshot->log, snapshot->store.file, snapshot->commit, &snapshot->restored);
    int64_t end = clock_now();
    snapshot->next_catch_up = end + (int64_t)larger(SECOND, 10 * (end - start));
}

static bool read_page(struct snapshot *snapshot, uint32_t number, struct page *page)
{
    if (snapshot->log >= 0 && clock_now() > snapshot->next_catch_up)
        catch_up(snapshot);
    // A try can fail because the recorder is trimming the log.
    for (int tries = 0;; tries++) {
        const struct page *restored = map_get_pointer(&snapshot->restored, number);
        if (restored) {
            *page = *restored;
            return true;
        }
        if (!read_file(snapshot, snapshot->store.file, page, sizeof *page, page_offset(number)))
            return false;
        if (page_belongs(page, number, snapshot->commit))
            return true;
        if (snapshot->log < 0 || tries == RESTORE_TRIES)
            return store_fail(&snapshot->store, describe_loss(snapshot));
        usleep(tries * PAUSE_MICROSECONDS);
        catch_up(snapshot);
    }
}

// SQLite reads whole pages, or a part of the header.
static bool read_live(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    struct snapshot *snapshot = (struct snapshot *)store;
    struct page page;
    if (!read_page(snapshot, offset / PAGE_BYTES, &page))
        return false;
    memcpy(bytes, (char *)&page + offset % PAGE_BYTES,
           smaller(size, PAGE_BYTES - offset % PAGE_BYTES));
    return true;
}

// Without its log, a file is refused at once if any page is too new, and not halfway through a
// command.
static void require_one_commit(struct snapshot *snapshot)
{
    for (uint32_t number = 1; number < snapshot->commit.pages; number++) {
        struct stamp stamp;
        if (!read_file(snapshot, snapshot->store.file, &stamp, sizeof stamp,
                       page_offset(number) + offsetof(struct page, stamp)))
            die(STATUS_BAD_INPUT, "%s", snapshot->store.error);
        if (stamp.commit > snapshot->commit.commit)
            die(STATUS_BAD_INPUT, "%s", describe_loss(snapshot));
    }
}

static void open_live(struct snapshot *snapshot, const struct page *first)
{
    snapshot->commit = first->stamp;
    snapshot->store.read = read_live;
    snapshot->store.size = page_offset(first->stamp.pages);
    snapshot->next_catch_up = clock_now() + SECOND;
    if (file_size(snapshot->store.file) < snapshot->store.size)
        die(STATUS_BAD_INPUT,
            "%s is cut short, in a copy that was made before its recording had ended. Copy it "
            "again, and then %s if that is there",
            snapshot->path, snapshot->log_path);
    if (!has_log(snapshot))
        require_one_commit(snapshot);
    // The header may be of the next commit already.
    struct page *kept = memcpy(allocate(sizeof *kept), first, sizeof *kept);
    uint32_t pages = htobe32(first->stamp.pages);
    memcpy(kept->bytes + HEADER_PAGE_COUNT, &pages, sizeof pages);
    map_set_pointer(&snapshot->restored, 0, kept);
}

// Returns whether the trace is live. A page that is being written is whole a moment later.
static bool read_first_page(struct snapshot *snapshot, struct page *first)
{
    for (int tries = 0; tries < RESTORE_TRIES; tries++) {
        usleep(tries * PAUSE_MICROSECONDS);
        if (!read_file(snapshot, snapshot->store.file, first, sizeof *first, 0))
            die(STATUS_BAD_INPUT, "%s", snapshot->store.error);
        if (first->bytes[HEADER_WRITE_VERSION] != VERSION_LIVE)
            return false;
        if (page_belongs(first, 0, first->stamp))
            return true;
    }
    return false;
}

// Traces that SQLite's own ways of writing have touched

static void wait_for_lock(const struct snapshot *snapshot)
{
    int64_t deadline = clock_now() + LOCK_PATIENCE;
    while (!file_lock(snapshot->store.file, F_RDLCK)) {
        if (clock_now() > deadline)
            die(STATUS_BAD_INPUT,
                "%s is locked by a program that is changing it. Try again when that has finished",
                snapshot->path);
        usleep(PAUSE_MICROSECONDS);
    }
}

static void refuse_hot_journal(const struct snapshot *snapshot)
{
    static const unsigned char magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    unsigned char start[sizeof magic];
    char *path = side_file_path(snapshot->path, "-journal");
    int journal = open_to_read(path);
    if (journal >= 0 && !file_has_writer(snapshot->store.file) &&
        file_read(journal, start, sizeof start, 0) && memcmp(start, magic, sizeof magic) == 0)
        die(STATUS_BAD_INPUT,
            "%s holds an unfinished change by an SQLite tool. Open %s in sqlite3 to undo that, or "
            "remove the journal if it is of another file",
            path, snapshot->path);
    if (journal >= 0)
        close(journal);
    free(path);
}

// No lock holds such a trace still, so any change to its log ends the reading.
static bool wal_is_unchanged(struct snapshot *snapshot)
{
    const struct stat *then = &snapshot->wal.opened;
    struct stat now;
    return (fstat(snapshot->wal.store.file, &now) == 0 && now.st_size == then->st_size &&
            memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim) == 0) ||
           store_fail(&snapshot->store,
                      format_string("%s changed while it was read. Try again when the program "
                                    "that writes %s has finished",
                                    snapshot->path, snapshot->wal.path));
}

static bool read_beside_wal(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    return read_finished(store, bytes, size, offset) && wal_is_unchanged((struct snapshot *)store);
}

static bool read_wal(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    struct snapshot *snapshot =
        (struct snapshot *)((char *)store - offsetof(struct snapshot, wal.store));
    return read_file(snapshot, store->file, bytes, size, offset) && wal_is_unchanged(snapshot);
}

static void open_wal(struct snapshot *snapshot)
{
    struct wal *wal = &snapshot->wal;
    wal->path = side_file_path(snapshot->path, "-wal");
    snapshot->store.wal = &wal->store;
    int file = open_to_read(wal->path);
    if (file < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
        return;
    if (file < 0 || fstat(file, &wal->opened) != 0)
        refuse(wal->path, errno);
    wal->store = (struct store){.read = read_wal, .file = file, .size = wal->opened.st_size};
    snapshot->store.read = read_beside_wal;
}

struct store *snapshot_open(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        die(STATUS_BAD_INPUT, "%s is not a file. Name a trace made by 'cutrace record PROGRAM'",
            path);
    int file = open_to_read(path);
    if (file < 0)
        refuse(path, errno);
    struct snapshot *snapshot = allocate(sizeof *snapshot);
    *snapshot = (struct snapshot){
        .store = {.read = read_finished, .file = file},
        .path = duplicate(path),
        .log_path = side_file_path(path, UNDO_SUFFIX),
        .wal.store.file = -1,
    };
    // Before the header is read, as the log goes once that says that the recording has ended.
    snapshot->log = open_to_read(snapshot->log_path);
    snapshot->log_error = errno;
    struct page first;
    if (read_first_page(snapshot, &first)) {
        open_live(snapshot, &first);
        return &snapshot->store;
    }
    if (snapshot->log >= 0)
        close(snapshot->log);
    snapshot->log = -1;
    wait_for_lock(snapshot);
    refuse_hot_journal(snapshot);
    if (first.bytes[HEADER_READ_VERSION] == VERSION_WAL)
        open_wal(snapshot);
    snapshot->store.size = file_size(file);
    return &snapshot->store;
}

const char *snapshot_missing_wal(const struct store *store)
{
    const struct wal *wal = &((const struct snapshot *)store)->wal;
    return wal->store.file < 0 ? wal->path : NULL;
}

void snapshot_close(struct store *store)
{
    struct snapshot *snapshot = (struct snapshot *)store;
    store_close(&snapshot->wal.store);
    store_close(store);
    if (snapshot->log >= 0)
        close(snapshot->log);
    map_free(&snapshot->restored, free);
    free(snapshot->wal.path);
    free(snapshot->log_path);
    free(snapshot->path);
    free(snapshot);
}
