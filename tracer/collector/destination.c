#include "tracer/collector/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "schema/trace/storage/file.h"

// What stands between file names in an option, or in a script for `sh -c`.
#define SEPARATORS " \t\n=,;:&|<>()'\"`"

static bool is_named_inside(int file, const char *word)
{
    char *copy = duplicate(word);
    bool found = false;
    for (char *rest = copy; rest && !found;)
        found = file_is_at(file, strsep(&rest, SEPARATORS));
    free(copy);
    return found;
}

static void refuse_if_used(const char *path, const char *program, char *const *command)
{
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return;
    // A script may well mention the trace, as to copy it afterwards.
    bool is_trace = trace_is_at(path);
    bool used = file_is_at(file, program) || file_is_at(file, "/proc/self/fd/0");
    for (char *const *word = command + 1; *word && !used; word++)
        used = file_is_at(file, *word) || (!is_trace && is_named_inside(file, *word));
    if (used)
        die(STATUS_RECORD_FAILED,
            "the trace would replace %s, which the command runs or reads. Choose another file "
            "with -o",
            path);
    close(file);
}

static void move_earlier_file(struct destination *destination, const char *old)
{
    bool has_old = access(old, F_OK) == 0;
    destination->held = has_old ? format_string("%s.%d", old, getpid()) : NULL;
    destination->moved =
        (!has_old || trace_move(old, destination->held)) && trace_move(destination->path, old);
    if (destination->moved)
        return;
    int error = errno;
    if (has_old)
        trace_move(destination->held, old);
    die(STATUS_RECORD_FAILED, "cannot keep %s as %s: %s. Choose another file with -o",
        destination->path, old, strerror(error));
}

// The ranks of a job start at once, so only the one that has claimed the earlier file moves it.
static void clear_name(struct destination *destination, const char *old)
{
    int earlier = open(destination->path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (earlier < 0 && errno != EACCES)
        return;
    if (earlier >= 0 && !file_claim(earlier, destination->path))
        die(STATUS_RECORD_FAILED, "%s " BEING_RECORDED, destination->path);
    if (!trace_remove_if_empty(destination->path) && access(destination->path, F_OK) == 0)
        move_earlier_file(destination, old);
    if (earlier >= 0)
        close(earlier);
}

struct writer *destination_create(struct destination *destination, const char *name,
                                  const char *program, char *const *command)
{
    *destination = (struct destination){.path = trace_target(name)};
    char *old = side_file_path(name, ".old");
    refuse_if_used(destination->path, program, command);
    char *problem = trace_name_problem(destination->path);
    if (problem)
        die(STATUS_RECORD_FAILED, "%s", problem);
    if (access(destination->path, F_OK) == 0)
        refuse_if_used(old, program, command);
    clear_name(destination, old);
    free(old);

    struct writer *writer = writer_create(destination->path);
    destination->claim = writer_share_claim(writer);
    if (writer_lost_name(writer)) {
        destination_keep(destination);
        die(STATUS_RECORD_FAILED, "%s " BEING_RECORDED, destination->path);
    }
    return writer;
}

void destination_keep(struct destination *destination)
{
    if (destination->held && side_files_remove(destination->held))
        unlink(destination->held);
    free(destination->held);
    destination->held = NULL;
    destination->moved = false;
}

bool destination_withdraw(struct destination *destination)
{
    char *old = side_file_path(destination->path, ".old");
    bool restored = destination->moved && trace_move(old, destination->path);
    if (restored && destination->held)
        trace_move(destination->held, old);
    free(old);
    destination_keep(destination);
    return restored;
}

bool destination_is_ours(const struct destination *destination)
{
    return file_is_at(destination->claim, destination->path);
}
