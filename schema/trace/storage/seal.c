#include "schema/trace/storage/seal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/companion.h"
#include "base/fatal.h"
#include "schema/trace/storage/file.h"
#include "schema/trace/storage/undo.h"

// Another recording may have moved the log to a new name, and made its own in that place.
static void remove_log(const struct live_files *files)
{
    char *link = format_string("/proc/self/fd/%d", files->log);
    char *moved = realpath(link, NULL);
    const char *path = moved ? moved : files->log_path;
    if (file_is_at(files->log, path))
        unlink(path);
    free(moved);
    free(link);
}

static bool undo_unfinished_commit(const struct live_files *files, struct stamp commit)
{
    struct map earlier = {0};
    errno = EIO; // of a page that the log does not restore
    bool undone = undo_restore(files->log, files->trace, commit, &earlier);
    struct map_entry entry;
    for (size_t position = 0; undone && map_next(&earlier, &position, &entry);)
        undone = file_write(files->trace, (void *)entry.value, PAGE_BYTES, page_offset(entry.key));
    map_free(&earlier, free);
    return undone && file_publish(files->trace);
}

static bool make_plain(const struct live_files *files, struct stamp commit)
{
    const unsigned char version = VERSION_PLAIN;
    return undo_unfinished_commit(files, commit) &&
           ftruncate(files->trace, (off_t)page_offset(commit.pages)) == 0 &&
           file_write(files->trace, &version, 1, HEADER_WRITE_VERSION) &&
           file_publish(files->trace);
}

bool seal(const struct live_files *files)
{
    struct page first;
    if (!file_read(files->trace, &first, sizeof first, 0) ||
        (first.bytes[HEADER_WRITE_VERSION] == VERSION_LIVE && !make_plain(files, first.stamp)))
        return false;
    remove_log(files);
    return true;
}

// A byte dismisses it. If the socket closes without one, the recorder has died.
static _Noreturn void watch(int socket, const void *data)
{
    const struct live_files *files = data;
    char byte;
    if (read(socket, &byte, 1) == 0) {
        seal(files);
        unlink(files->scratch_path);
    }
    _Exit(0);
}

int watchdog_start(const struct live_files *files)
{
    return companion_start(watch, files, true);
}

void watchdog_dismiss(int socket)
{
    // It is waited for, as NFS keeps a removed file under another name while that is open.
    char byte = 0;
    if (send(socket, &byte, 1, MSG_NOSIGNAL) == 1)
        recv(socket, &byte, 1, 0);
    close(socket);
}
