#include "schema/trace/live.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/undo.h"

#define LOG_LIMIT (16 * MIB)

// SQLite reads whole pages, or a part of the header.
static bool read_page(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    const struct live_file *live = (struct live_file *)store;
    uint32_t number = offset / PAGE_BYTES;
    const char *changed = map_get_pointer(&live->changed, number);
    bool spooled = size == PAGE_BYTES && spool_find(live->spool, number, bytes);
    if (changed)
        memcpy(bytes, changed + offset % PAGE_BYTES, size);
    else if (!spooled && !file_read(store->file, bytes, size, offset))
        return store_fail_with_errno(store);
    if (offset == 0 && size > HEADER_WRITE_VERSION)
        ((char *)bytes)[HEADER_WRITE_VERSION] = VERSION_PLAIN;
    return true;
}

static struct stamp next_stamp(const struct live_file *live)
{
    return (struct stamp){.recording = live->latest.recording, .commit = live->latest.commit + 1};
}

// SQLite writes whole pages.
static bool write_page(struct store *store, const void *bytes, size_t size, uint64_t offset)
{
    struct live_file *live = (struct live_file *)store;
    uint32_t number = offset / PAGE_BYTES;
    if (number > 0 && number >= live->latest.pages)
        return spool_add(live->spool, number, bytes, next_stamp(live)) ||
               store_fail_with_errno(store);
    struct page *page = map_get_pointer(&live->changed, number);
    page = page ? page : allocate(sizeof *page);
    map_set_pointer(&live->changed, number, memcpy(page, bytes, size));
    return true;
}

void live_create(struct live_file *live, const char *path)
{
    *live = (struct live_file){
        .store = store_create(path),
        .log = -1,
        .log_path = format_string("%s" UNDO_SUFFIX, path),
        .log_limit = LOG_LIMIT,
        .guard = -1,
    };
    live->spool = spool_create(live->store.file);
    if (live->store.error)
        return;
    live->store.read = read_page;
    live->store.write = write_page;
    if (getrandom(&live->latest.recording, sizeof live->latest.recording, 0) < 0)
        live->latest.recording = clock_now();
    unlink(live->log_path);
    live->log = open(live->log_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (live->log < 0) {
        store_fail(&live->store, format_string("%s: %s", live->log_path, strerror(errno)));
        unlink(path);
    }
}

// Closing a descriptor makes an NFS client send what was written, so other hosts see writes in this
// order, and reports what the server refused. On a local disk it costs nothing.
static bool send_to_server(int file)
{
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}

static bool log_changes(struct live_file *live, struct stamp stamp)
{
    if (!undo_trim(live->log, live->log_limit))
        return false;
    struct map_entry entry;
    for (size_t position = 0; map_next(&live->changed, &position, &entry);) {
        struct page *after = (struct page *)entry.value;
        page_stamp(after, entry.key, stamp);
        struct page before;
        if (entry.key > 0 &&
            !(file_read(live->store.file, &before, sizeof before, page_offset(entry.key)) &&
              undo_append(live->log, entry.key, &before, after)))
            return false;
    }
    return send_to_server(live->log);
}

static bool write_all_but_first(int file, const struct map *pages)
{
    struct map_entry entry;
    for (size_t position = 0; map_next(pages, &position, &entry);) {
        if (entry.key > 0 &&
            !file_write(file, (void *)entry.value, PAGE_BYTES, page_offset(entry.key)))
            return false;
    }
    return send_to_server(file);
}

// Only its header and its stamp change after the first commit, so page 0 needs no undoing: the
// stamp alone says which commit the file is at.
static bool write_first(int file, struct page *first)
{
    first->bytes[HEADER_WRITE_VERSION] = VERSION_LIVE;
    return file_write(file, first, sizeof *first, 0) && send_to_server(file);
}

void live_flush(struct live_file *live)
{
    if (!spool_flush(live->spool))
        store_fail_with_errno(&live->store);
}

bool live_lock(struct live_file *live)
{
    return file_lock(live->store.file, F_WRLCK);
}

void live_commit(struct live_file *live)
{
    int file = live->store.file;
    live_flush(live);
    // Each transaction that changes anything also counts itself in the header.
    struct page *first = map_get_pointer(&live->changed, 0);
    if (first && !live->store.error) {
        struct stamp stamp = next_stamp(live);
        stamp.pages = live->store.size / PAGE_BYTES;
        live_lock(live);
        if (log_changes(live, stamp) && write_all_but_first(file, &live->changed) &&
            write_first(file, first))
            live->latest = stamp;
        else
            store_fail_with_errno(&live->store);
    }
    file_lock(file, F_UNLCK);
    map_free(&live->changed, free);
}

// Another recording may have moved the log to a new name, and made its own in that place.
static void remove_log(const struct live_file *live)
{
    char *link = format_string("/proc/self/fd/%d", live->log);
    char *moved = realpath(link, NULL);
    const char *path = moved ? moved : live->log_path;
    struct stat ours;
    struct stat found;
    if (fstat(live->log, &ours) == 0 && stat(path, &found) == 0 && ours.st_dev == found.st_dev &&
        ours.st_ino == found.st_ino)
        unlink(path);
    free(moved);
    free(link);
}

// This goes by the files alone, as the guard knows nothing of the commits.
static bool seal(int file, int log)
{
    struct page first;
    if (!file_read(file, &first, sizeof first, 0))
        return false;
    if (first.bytes[HEADER_WRITE_VERSION] != VERSION_LIVE)
        return true;
    struct map earlier = {0};
    errno = EIO; // of a page that the log does not restore
    bool restored =
        undo_restore(log, file, first.stamp, &earlier) && write_all_but_first(file, &earlier);
    map_free(&earlier, free);
    uint32_t pages = htobe32(first.stamp.pages);
    memcpy(first.bytes + HEADER_PAGE_COUNT, &pages, sizeof pages);
    first.bytes[HEADER_WRITE_VERSION] = VERSION_PLAIN;
    return restored && file_write(file, first.bytes, HEADER_BYTES, 0) &&
           ftruncate(file, (off_t)page_offset(first.stamp.pages)) == 0 && send_to_server(file);
}

void live_seal(struct live_file *live)
{
    if (live->log < 0)
        return;
    if (seal(live->store.file, live->log))
        remove_log(live);
    else
        store_fail_with_errno(&live->store);
    file_lock(live->store.file, F_UNLCK);
}

// A byte dismisses the guard. If the socket closes without one, the recorder has died.
static _Noreturn void guard(struct live_file *live, int socket)
{
    char byte;
    if (read(socket, &byte, 1) == 0)
        live_seal(live);
    _Exit(0);
}

void live_start_guard(struct live_file *live)
{
    int ends[2];
    if (live->store.error || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        close(ends[1]);
        setsid();
        // As a grandchild, it is spared by what kills the recorder with its children.
        if (fork() == 0)
            guard(live, ends[0]);
        _Exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    live->guard = ends[1];
}

void live_close(struct live_file *live)
{
    if (live->guard >= 0) {
        // It has the files open, and NFS keeps a removed file under another name until it ends.
        char byte = 0;
        if (send(live->guard, &byte, 1, MSG_NOSIGNAL) == 1)
            recv(live->guard, &byte, 1, 0);
        close(live->guard);
    }
    if (live->log >= 0)
        close(live->log);
    spool_free(live->spool);
    store_close(&live->store);
    map_free(&live->changed, free);
    free(live->log_path);
}
