#include "schema/trace/storage/side_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "schema/trace/storage/undo.h"

char *side_file_path(const char *trace, const char *suffix)
{
    struct stat status;
    char *target =
        lstat(trace, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(trace, NULL) : NULL;
    char *path = format_string("%s%s", target ? target : trace, suffix);
    free(target);
    return path;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool remove_if_there(const char *path)
{
    return !exists(path) || unlink(path) == 0 || errno == ENOENT;
}

// A recording that is just ending takes its log away at any moment.
static bool clear(const char *path, const char *suffix, bool keep)
{
    char *from = format_string("%s%s", path, suffix);
    char *to = format_string("%s.old%s", path, suffix);
    bool cleared = remove_if_there(keep ? to : from) &&
                   (!exists(from) || rename(from, to) == 0 || errno == ENOENT);
    free(from);
    free(to);
    return cleared;
}

bool trace_keep_old(const char *path)
{
    static const char *const suffixes[] = {UNDO_SUFFIX, "-wal", "-shm", "-journal"};
    bool keep = exists(path);
    char *old = format_string("%s.old", path);
    bool cleared = !keep || rename(path, old) == 0;
    for (size_t i = 0; cleared && i < LENGTH(suffixes); i++)
        cleared = clear(path, suffixes[i], keep);
    free(old);
    return cleared;
}
