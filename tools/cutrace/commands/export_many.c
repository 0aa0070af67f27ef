#include "tools/cutrace/commands/export_many.h"

#include <errno.h>
#include <string.h>

#include "analysis/explain/hang.h"
#include "analysis/model/limits.h"
#include "analysis/ranks/clocks.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/commands/screening.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/output.h"
#include "tools/cutrace/formats/perfetto.h"
#include "tools/cutrace/formats/summary.h"
#include "tools/cutrace/formats/threads.h"

// Before any trace is read, which can take long. The file is emptied once one has been.
static FILE *open_output(char *const *paths, int count, const char *output)
{
    if (!output)
        return stdout;
    for (int i = 0; i < count; i++)
        command_protect_file(paths[i], output);
    output_refuse_trace(output);
    return output_open(output);
}

static struct diagnosis diagnose(struct trace *trace)
{
    struct failures failures = failures_survey(trace, failures_pick_process(trace));
    struct thread_states threads = threads_to_show(trace, 0);
    struct diagnosis diagnosis = diagnose_run(trace, &failures, &threads);
    free(threads.list.items);
    failures_free(&failures);
    return diagnosis;
}

// The warnings of many traces must say whose they are.
static void close_with_warnings(struct trace *trace)
{
    note_list notes = {0};
    limits_take(trace, 0, &notes);
    EACH (note, &notes) {
        warn("%s: %s", trace_path(trace), *note);
        free(*note);
    }
    free(notes.items);
    trace_close(trace);
}

static cJSON *summarise(struct trace *trace)
{
    struct diagnosis diagnosis = diagnose(trace);
    cJSON *line = summary_line(trace, 0, &diagnosis);
    diagnosis_free(&diagnosis);
    return line;
}

static void try_summary(const char *path)
{
    struct trace *trace = trace_open(path);
    cJSON_Delete(summarise(trace));
    limits_forget(trace, 0);
    trace_close(trace);
}

int export_summaries(char *const *paths, int count, const char *output)
{
    FILE *stream = open_output(paths, count, output);
    struct screening screening = {.paths = paths, .count = count, .read = try_summary};
    int status = STATUS_DONE;
    int written = 0;
    for (int i = 0; i < count && !ferror(stream); i++) {
        if (!screening_passes(&screening)) {
            status = STATUS_BAD_INPUT;
            continue;
        }
        if (!written++ && output)
            output_empty(stream, output);
        struct trace *trace = trace_open(paths[i]);
        json_write(stream, summarise(trace));
        fputc('\n', stream);
        close_with_warnings(trace);
    }
    command_finish_output(stream, output ? output : "the output");
    return status;
}

static void add_to_timeline(struct timeline *timeline, struct trace *trace, int64_t offset)
{
    struct diagnosis diagnosis = diagnose(trace);
    perfetto_add(timeline, trace, 0, offset, &diagnosis, &(diagnosis_list){0});
    diagnosis_free(&diagnosis);
}

static void try_timeline(const char *path)
{
    struct trace *trace = trace_open(path);
    struct job_ranks job = {0};
    job_add(&job, trace);
    job_free(&job);
    FILE *nowhere = fopen("/dev/null", "we");
    if (!nowhere)
        die(STATUS_CANNOT, "cannot open /dev/null to read %s: %s", path, strerror(errno));
    struct timeline *timeline = perfetto_begin(nowhere);
    add_to_timeline(timeline, trace, 0);
    perfetto_end(timeline);
    fclose(nowhere);
    limits_forget(trace, 0);
    trace_close(trace);
}

// Gives each trace that can be read a clock, and returns how many those are.
static int read_clocks(char *const *paths, int count, struct clock *clocks)
{
    struct screening screening = {.paths = paths, .count = count, .read = try_timeline};
    struct job_ranks job = {0};
    int readable = 0;
    for (int i = 0; i < count; i++) {
        if (!screening_passes(&screening))
            continue;
        struct trace *trace = trace_open(paths[i]);
        clocks[readable++] =
            (struct clock){.path = paths[i], .started = trace_number(trace, "started")};
        job_add(&job, trace);
        trace_close(trace);
    }
    if (!readable)
        die(STATUS_BAD_INPUT, "none of the %d traces can be read", count);
    job_match(&job);
    size_t unaligned = clocks_align(&job, clocks, readable);
    job_free(&job);
    if (unaligned)
        warn("not all traces share a finished collective, so the clocks of their hosts place %zu",
             unaligned);
    return readable;
}

int export_job_timeline(char *const *paths, int count, const char *output)
{
    FILE *stream = open_output(paths, count, output);
    struct clock *clocks = allocate(count * sizeof *clocks);
    int readable = read_clocks(paths, count, clocks);
    if (output)
        output_empty(stream, output);
    struct timeline *timeline = perfetto_begin(stream);
    for (int i = 0; i < readable; i++) {
        struct trace *trace = trace_open(clocks[i].path);
        add_to_timeline(timeline, trace, clocks[i].offset);
        close_with_warnings(trace);
    }
    perfetto_end(timeline);
    command_finish_output(stream, output ? output : "the output");
    free(clocks);
    return readable < count ? STATUS_BAD_INPUT : STATUS_DONE;
}
