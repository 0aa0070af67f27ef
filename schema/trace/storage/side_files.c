#include "schema/trace/storage/side_files.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/text.h"
#include "schema/trace/storage/store.h"
#include "schema/trace/storage/undo.h"

enum { MOST_LINKS = 40 };

static const char *const suffixes[] = {UNDO_SUFFIX, "-wal", "-shm", "-journal"};

char *trace_target(const char *path)
{
    char *target = duplicate(path);
    // The kernel may forbid following a link, as one of another user in /tmp.
    if (access(path, F_OK) != 0 && errno != ENOENT)
        return target;
    char link[PATH_MAX];
    ssize_t size;
    for (int i = 0; i < MOST_LINKS && (size = readlink(target, link, sizeof link)) > 0; i++) {
        int folder = link[0] == '/' ? 0 : (int)(path_base(target) - target);
        char *next = format_string("%.*s%.*s", folder, target, (int)size, link);
        free(target);
        target = next;
    }
    return target;
}

char *side_file_path(const char *trace, const char *suffix)
{
    char *target = trace_target(trace);
    char *path = format_string("%s%s", target, suffix);
    free(target);
    return path;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool side_files_remove(const char *path)
{
    bool removed = true;
    for (size_t i = 0; removed && i < LENGTH(suffixes); i++) {
        char *side = format_string("%s%s", path, suffixes[i]);
        removed = !exists(side) || unlink(side) == 0 || errno == ENOENT;
        free(side);
    }
    return removed;
}

// The trace goes last, as another recording may take the name as soon as that is free.
bool trace_move(const char *from, const char *to)
{
    bool moved = side_files_remove(to);
    for (size_t i = 0; moved && i < LENGTH(suffixes); i++) {
        char *source = format_string("%s%s", from, suffixes[i]);
        char *target = format_string("%s%s", to, suffixes[i]);
        // A recording that is just ending takes its log away at any moment.
        moved = !exists(source) || rename(source, target) == 0 || errno == ENOENT;
        free(source);
        free(target);
    }
    return moved && rename(from, to) == 0;
}

bool trace_is_at(const char *path)
{
    static const char magic[] = "SQLite format 3";
    struct {
        char magic[68];
        uint32_t application_id;
    } header;
    int file = file_open(path);
    if (file < 0)
        return false;
    bool is_trace = file_read(file, &header, sizeof header, 0) &&
                    memcmp(header.magic, magic, sizeof magic) == 0 &&
                    be32toh(header.application_id) == TRACE_APPLICATION_ID;
    close(file);
    return is_trace;
}

// Whether it is the whole trace of a run that made no CUDA call.
static bool has_no_calls(const char *path)
{
    static const char sql[] = "SELECT value FROM meta WHERE key = 'complete' AND NOT EXISTS "
                              "(SELECT 1 FROM call_log)";
    if (!trace_is_at(path))
        return false;
    struct store *store = store_adopt(path, file_open(path));
    char *uri = store_uri(store);
    sqlite3 *connection = NULL;
    sqlite3_stmt *query = NULL;
    sqlite3_open_v2(uri, &connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_prepare_v2(connection, sql, -1, &query, NULL);
    bool is_empty = sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(connection);
    free(uri);
    store_close(store);
    return is_empty;
}

// A file of no bytes may be the trace that another rank has just made and not yet claimed.
bool trace_remove_if_empty(const char *path)
{
    struct stat status;
    char *old = side_file_path(path, ".old");
    bool is_empty = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                    (status.st_size == 0 || (exists(old) && has_no_calls(path)));
    free(old);
    return is_empty && unlink(path) == 0;
}

static bool is_being_recorded(const char *path)
{
    int file = file_open(path);
    bool claimed = file >= 0 && file_is_claimed(file);
    if (file >= 0)
        close(file);
    return claimed;
}

// A trace that another recording moves away meanwhile cannot be read, and is not precious for that.
static bool is_precious(const char *path)
{
    struct stat before;
    struct stat after;
    return lstat(path, &before) == 0 && before.st_size > 0 && !trace_is_at(path) &&
           lstat(path, &after) == 0 && after.st_ino == before.st_ino;
}

char *trace_name_problem(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode))
        return format_string("%s is not a regular file. Name a file with -o", path);
    if (is_being_recorded(path))
        return format_string("%s " BEING_RECORDED, path);
    char *old = side_file_path(path, ".old");
    char *problem = is_precious(old)
                        ? format_string("%s would be kept as %s, but that exists and is not a "
                                        "trace. Move it away, or choose another file with -o",
                                        path, old)
                        : NULL;
    free(old);
    return problem;
}

bool trace_keep_old(const char *path)
{
    char *target = trace_target(path);
    char *old = side_file_path(path, ".old");
    bool is_free = !exists(target) || trace_remove_if_empty(target);
    bool cleared = is_free ? side_files_remove(target) : trace_move(target, old);
    free(old);
    free(target);
    return cleared;
}
