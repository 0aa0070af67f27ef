#include "tools/cutrace/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"
#include "schema/trace/storage/file.h"
#include "schema/trace/storage/side_files.h"

#define PRIVATE (S_IRUSR | S_IWUSR)

static void refuse_plain_trace(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && trace_is_at(path))
        die(STATUS_BAD_INPUT,
            "%s is a trace, and would be overwritten. Move it away, or choose another file with -o",
            path);
}

void output_refuse_trace(const char *path)
{
    refuse_plain_trace(path);
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? file_open(path) : -1;
    if (file < 0)
        return;
    if (file_unpacker(file))
        die(STATUS_BAD_INPUT,
            "%s is compressed, and may be a trace. Move it away, or choose another file with -o",
            path);
    close(file);
}

static _Noreturn void refuse_unwritable(const char *path)
{
    die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", path,
        strerror(errno));
}

FILE *output_open(const char *path)
{
    // A C program's data may itself be compressed, and a later export replaces it.
    refuse_plain_trace(path);
    struct stat status;
    bool existed = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, PRIVATE);
    // Some file systems have no modes, and refuse this for the user's own files too.
    if (file >= 0 && existed && fchmod(file, PRIVATE) != 0 && status.st_uid != geteuid())
        die(STATUS_BAD_INPUT,
            "%s is another user's, and cannot be made private. Remove it, or choose another file "
            "with -o",
            path);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (!stream)
        refuse_unwritable(path);
    return stream;
}

void output_empty(FILE *stream, const char *path)
{
    struct stat status;
    if (fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode) &&
        ftruncate(fileno(stream), 0) != 0)
        refuse_unwritable(path);
}

FILE *output_create(const char *path)
{
    FILE *stream = output_open(path);
    output_empty(stream, path);
    return stream;
}
