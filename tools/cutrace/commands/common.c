#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/model/blockers.h"
#include "analysis/model/failures.h"
#include "analysis/model/kernels.h"
#include "analysis/model/snapshot/pieces.h"
#include "schema/trace/storage/side_files.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/output.h"

struct trace *command_open_trace(const struct command *command, int count, char **operands)
{
    if (count > 1)
        usage_error(command, "%s takes one trace, and was also given '%s'", command->name,
                    operands[1]);
    return trace_open(count ? operands[0] : "trace.db");
}

int64_t command_pick_process(struct trace *trace, int64_t named)
{
    if (!named)
        return failures_pick_process(trace);
    int64_t by_pid = 0;
    EACH (process, trace_processes(trace)) {
        if (process->id == named)
            return named;
        by_pid = process->pid == named ? process->id : by_pid;
    }
    if (!by_pid)
        die(STATUS_BAD_INPUT, "%s has no process %" PRId64 ". 'cutrace info' lists them",
            trace_path(trace), named);
    return by_pid;
}

void command_warn_of_gaps(struct trace *trace)
{
    string_list warnings = trace_warnings(trace);
    EACH (warning, &warnings)
        warn("%s", *warning);
    free(warnings.items);
    if (trace_is_over(trace))
        return;
    if (trace_missing_file(trace))
        warn("%s is incomplete: its collector was stopped, or its end is in %s, which is missing",
             trace_path(trace), trace_missing_file(trace));
    else
        warn("%s is incomplete: it is still being recorded, or its collector was stopped",
             trace_path(trace));
}

void command_require_replayable(struct trace *trace, int64_t process, int64_t until)
{
    blocker_list blockers = blockers_find(trace, process, until);
    EACH (blocker, &blockers) {
        if (!blocker->call.code || blocker->call.id == until)
            die(STATUS_CANNOT, "call %" PRId64 ", %s, cannot be replayed: %s", blocker->call.id,
                blocker->name, blocker->reason);
    }
    free(blockers.items);
}

void command_check_replacements(struct trace *trace, const string_list *replacements)
{
    EACH (replacement, replacements) {
        const char *file = strchr(*replacement, '=');
        if (!file || file == *replacement || !file[1])
            die(STATUS_BAD_INPUT, "--replace-kernel needs NAME=FILE, not '%s'", *replacement);
        file++;
        if (access(file, R_OK) != 0)
            die(STATUS_BAD_INPUT, "cannot read %s: %s", file, strerror(errno));
        char *name = format_string("%.*s", (int)(file - 1 - *replacement), *replacement);
        string_list symbols = trace_kernel_symbols(trace);
        bool found = false;
        EACH (symbol, &symbols)
            found |= kernel_is_named(*symbol, name);
        if (!found)
            die(STATUS_BAD_INPUT, "%s has no kernel '%s'. 'cutrace dump' shows their names",
                trace_path(trace), name);
        free(symbols.items);
        free(name);
    }
}

struct call command_find_call(struct trace *trace, int64_t id)
{
    struct call call;
    if (trace_call(trace, id, &call))
        return call;
    bool is_dropped = false;
    EACH (process, trace_processes(trace))
        is_dropped |= id > 0 && cut_after(trace, process->id, id);
    die(STATUS_BAD_INPUT, "%s has no call %" PRId64 "%s. 'cutrace dump' lists them",
        trace_path(trace), id, is_dropped ? ", as its start was dropped" : "");
}

void command_protect_trace(struct trace *trace, const char *output)
{
    command_protect_file(trace_path(trace), output);
}

void command_protect_file(const char *path, const char *output)
{
    struct stat source;
    struct stat target;
    if (stat(path, &source) == 0 && stat(output, &target) == 0 && source.st_dev == target.st_dev &&
        source.st_ino == target.st_ino)
        die(STATUS_BAD_INPUT, "%s is the trace itself. Choose another file with -o", output);
}

void command_check_trace_output(struct trace *trace, const char *output)
{
    char *folder = trace_target(output);
    char *old = side_file_path(output, ".old");
    command_protect_trace(trace, output);
    if (access(output, F_OK) == 0)
        command_protect_trace(trace, old);
    char *problem = trace_name_problem(output);
    if (problem)
        die(STATUS_BAD_INPUT, "%s", problem);
    if (access(dirname(folder), W_OK) != 0)
        die(STATUS_BAD_INPUT, "cannot write %s: %s. Choose another file with -o", output,
            strerror(errno));
    free(old);
    free(folder);
}

FILE *command_create_output(struct trace *trace, const char *path)
{
    command_protect_trace(trace, path);
    output_refuse_trace(path);
    return output_create(path);
}

void command_finish_output(FILE *stream, const char *name)
{
    if (fflush(stream) != 0 || ferror(stream) || (stream != stdout && fclose(stream) != 0))
        die(STATUS_BAD_INPUT, "cannot write %s: %s", name, strerror(errno));
}
