#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/model/blockers.h"
#include "analysis/summary/collective_use.h"
#include "base/numbers.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/commands/screening.h"
#include "tools/cutrace/formats/cuts.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

static void print_run(struct trace *trace)
{
    char date[64] = "";
    time_t started = trace_number(trace, "started") / SECOND;
    struct tm parts;
    if (gmtime_r(&started, &parts))
        strftime(date, sizeof date, "%F %T UTC", &parts);
    char *end = plain_describe_end(trace);
    const char *host = trace_text(trace, "host");
    print_line(stdout, "trace       %s", trace_path(trace));
    print_line(stdout, "command     %s", trace_text(trace, "command"));
    print_line(stdout, "recorded    %s%s%s, by cutrace %s%s%s%s%s", date, *host ? " on " : "", host,
               trace_text(trace, "cutrace version"),
               trace_number(trace, "all calls") ? ", with --all" : "",
               trace_number(trace, "no data") ? ", with --no-data" : "",
               trace_number(trace, "gpu times") ? ", with --gpu-times" : "",
               trace_number(trace, "collectives") ? ", with --collectives" : "");
    print_line(stdout, "ended       %s, after %s%.3f s", end,
               trace_is_over(trace) ? "" : "at least ", (double)trace_end_time(trace) / SECOND);
    if (trace_number(trace, "reduced from"))
        print_line(stdout, "reduced     from %" PRId64 " calls",
                   trace_number(trace, "reduced from"));
    free(end);
}

static void print_labels(struct trace *trace)
{
    if (*trace_text(trace, "job"))
        print_line(stdout, "job         %s", trace_text(trace, "job"));
    run_label_list labels = trace_labels(trace);
    EACH (label, &labels)
        print_line(stdout, "label       %s=%s", label->key, label->value);
    free(labels.items);
}

static void print_rank(struct trace *trace, int64_t process)
{
    struct job_rank place = trace_rank(trace, process);
    if (!place.size)
        return;
    struct collective_tally all = collective_use_gather(trace, process).all;
    struct text line = {0};
    text_add(&line, "  rank      %d of %d, with %" PRIu64 " collective%s", place.rank, place.size,
             all.calls, plural(all.calls));
    for (enum collective_state state = 0; state < COLLECTIVE_STATES; state++) {
        if (state != COLLECTIVE_FINISHED && all.states[state])
            text_add(&line, ", %" PRIu64 " %s", all.states[state], collective_state_name(state));
    }
    text_print_line(&line, stdout);
    text_free(&line);
}

static void print_process(struct trace *trace, const struct process *process)
{
    print_line(stdout, "process %-3" PRId64 " pid %" PRId64 ", %" PRId64 " calls: %s", process->id,
               process->pid, process->calls, process->command);
    const char *build = trace_text(trace, "driver build");
    print_line(stdout, "  driver    %s%sCUDA %d.%d, CUPTI %d", build, *build ? ", " : "",
               process->driver_version / 1000, process->driver_version % 1000 / 10,
               process->cupti_version);
    EACH (device, trace_devices(trace)) {
        if (device->process == process->id)
            print_line(stdout, "  device %-2d %s, %" PRIu64 " MiB%s%s", device->ordinal,
                       device->name, device->memory / MIB, *device->uuid ? ", " : "", device->uuid);
    }
    print_rank(trace, process->id);
    cuts_print_process(trace, process->id);
}

static void print_info(struct trace *trace)
{
    struct trace_totals totals = trace_totals(trace);
    struct stat status = {0};
    stat(trace_path(trace), &status);
    print_run(trace);
    print_labels(trace);
    EACH (process, trace_processes(trace))
        print_process(trace, process);
    print_line(stdout,
               "calls       %" PRId64 ", and %" PRId64 " nested; %" PRId64 " thread%s, %" PRId64
               " kernel%s",
               totals.calls, totals.all_calls - totals.calls, totals.threads,
               plural(totals.threads), totals.kernels, plural(totals.kernels));
    print_line(stdout, "size        %lld bytes, holding %" PRId64 " bytes of uploads%s and images",
               (long long)status.st_size, totals.stored_bytes,
               cuts_dropped(trace).calls ? ", snapshots" : "");
    cuts_print_cost(trace);
    print_line(stdout, "complete    %s", trace_number(trace, "complete") ? "yes" : "no");

    blocker_list blockers = blockers_find(trace, 0, 0);
    print_line(stdout, "replayable  %s", blockers.count ? "no" : "yes");
    EACH (blocker, &blockers)
        print_line(stdout, "  call %" PRId64 ", %s: %s", blocker->call.id, blocker->name,
                   blocker->reason);
    free(blockers.items);
    string_list warnings = trace_warnings(trace);
    EACH (warning, &warnings)
        print_line(stdout, "warning     %s", *warning);
    free(warnings.items);
}

// Reads all that the text or the JSON does.
static void try_info(const char *path)
{
    struct trace *trace = trace_open(path);
    cJSON_Delete(json_info(trace, 0));
    collective_use_gather(trace, 0);
    trace_close(trace);
}

// One trace is open at a time, as there may be more than a process can open.
static int print_many(char *const *paths, int count, bool json)
{
    struct screening screening = {.paths = paths, .count = count, .read = try_info};
    int printed = 0;
    for (int i = 0; i < count; i++) {
        if (!screening_passes(&screening))
            continue;
        struct trace *trace = trace_open(paths[i]);
        if (json)
            json_write(stdout, json_info(trace, 0));
        if (json || printed)
            putchar('\n');
        if (!json)
            print_info(trace);
        printed++;
        trace_close(trace);
    }
    return printed < count ? STATUS_BAD_INPUT : STATUS_DONE;
}

static int run(int argc, char **argv)
{
    bool json = false;
    const struct option_spec specs[] = {JSON_OPTION(&json)};
    int first = options_parse(&info_command, specs, LENGTH(specs), argc, argv);
    if (argc - first > 1)
        return print_many(argv + first, argc - first, json);
    struct trace *trace = command_open_trace(&info_command, argc - first, argv + first);
    if (json)
        json_print(json_info(trace, 0));
    else
        print_info(trace);
    trace_close(trace);
    return STATUS_DONE;
}

const struct command info_command = {
    "info",
    "[TRACE...]",
    "Show what a trace holds, and whether it is complete and replayable",
    "cutrace info train.db",
    run,
    .wraps_program = false,
};
