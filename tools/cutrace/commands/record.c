#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "analysis/explain/hang.h"
#include "analysis/model/blockers.h"
#include "base/numbers.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/ending.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/ranks.h"
#include "tools/cutrace/formats/threads.h"
#include "tools/cutrace/formats/traceback.h"
#include "tracer/collector/collector.h"

#define SMALLEST_MAX_SIZE (4 * MIB)

static const char *expand_variable(struct text *path, const char *at)
{
    const char *end = strchr(at, '}');
    if (!end)
        usage_error(&record_command, "%%q{ in -o lacks its }");
    char *name = format_string("%.*s", (int)(end - at), at);
    const char *value = getenv(name);
    if (!value)
        usage_error(&record_command, "-o uses the variable %s, which is not set", name);
    text_add(path, "%s", value);
    free(name);
    return end;
}

static char *expand_output(const char *pattern)
{
    struct text path = {0};
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("hpq%", at[1]) || (at[1] == 'q' && at[2] != '{'))
            text_add(&path, "%c", *at);
        else if (*++at == 'q')
            at = expand_variable(&path, at + 2);
        else if (*at == 'p')
            text_add(&path, "%d", getpid());
        else
            text_add(&path, "%s", *at == 'h' ? host : "%");
    }
    return path.data;
}

static bool is_utf8(const char *text)
{
    for (size_t length; *text; text += length) {
        if (!(length = utf8_length(text)))
            return false;
    }
    return true;
}

static bool is_label_key(const char *key)
{
    for (const char *at = key; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return false;
    }
    return *key && *key != ' ' && key[strlen(key) - 1] != ' ';
}

// The value is all that follows the first '=', and may be empty, as that of an unset variable is.
static struct run_label parse_label(const char *pair)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        usage_error(&record_command, "--label needs KEY=VALUE, as in team=vision, not '%s'", pair);
    if (!is_utf8(pair))
        usage_error(&record_command, "--label needs text in UTF-8, not '%s'", pair);
    char *key = format_string("%.*s", (int)(equals - pair), pair);
    if (!is_label_key(key))
        usage_error(&record_command,
                    "--label needs a key before the '=', with no space at its ends and no control "
                    "character, not '%s'",
                    pair);
    return (struct run_label){key, equals + 1};
}

static void report(const char *path)
{
    struct trace *trace = trace_open(path);
    struct job_ranks job = {0};
    job_add(&job, trace);
    job_match(&job);
    struct ranks_report ranks = ranks_report_make(&job);
    struct failures failures =
        failures_survey(trace, ranks.failed ? ranks.failed->process : failures_pick_process(trace));
    struct thread_states threads = threads_to_show(trace, 0);
    struct diagnosis diagnosis = ranks.kind || ranks.failed
                                     ? diagnose_process(trace, &failures)
                                     : diagnose_run(trace, &failures, &threads);
    bool has_failure = diagnosis.kind || ranks.kind;
    if (ranks.kind || ranks.failed)
        ranks_report_print(stderr, &ranks);
    if (diagnosis.kind && (!ranks.kind || diagnosis.call.returned)) {
        plain_print_diagnosis(stderr, trace, &diagnosis, "error");
        if (!diagnosis.is_hang || !threads.list.count)
            traceback_print(stderr, trace, &diagnosis, false);
    }
    if (has_failure)
        threads_print(stderr, trace, &threads, NULL, false);
    command_warn_of_gaps(trace);
    blocker_list blockers = blockers_find(trace, 0, 0);
    EACH (blocker, &blockers)
        warn("call %" PRId64 ", %s, cannot be replayed: %s", blocker->call.id, blocker->name,
             blocker->reason);

    int64_t calls = trace_totals(trace).calls;
    if (calls <= (int64_t)trace_processes(trace)->count && trace_number(trace, "complete"))
        inform("%s is empty: the program did not use CUDA, or the driver found no GPU. If it runs "
               "CUDA in a container, under sudo or through a daemon, record it from in there",
               path);
    else
        inform("recorded %" PRId64 " call%s in %s", calls, plural(calls), path);
    bool is_clean = ending_is_clean(trace);
    if (!has_failure && !is_clean && calls)
        inform("%s", ending_describe(trace, &failures));
    if (!has_failure &&
        trace_find(trace, (struct call_filter){.kinds = KIND_BIT(KIND_LAUNCH)}, &(struct call){0}))
        inform("%s'cutrace check' looks for mistakes that raise no error",
               is_clean ? "no failure; " : "");
    if (failures.handled_count)
        inform("%" PRId64
               " failed call%s seem%s handled by the program; 'cutrace explain' lists %s",
               failures.handled_count, plural(failures.handled_count),
               failures.handled_count == 1 ? "s" : "", failures.handled_count == 1 ? "it" : "them");
}

static int run(int argc, char **argv)
{
    struct record_options options = {.output = "trace.db", .report = report};
    int64_t max_size = 0;
    string_list labels = {0};
    const struct option_spec specs[] = {
        {"output", 'o', OPTION_TEXT, &options.output, "FILE",
         "the trace (trace.db); %h, %p and %q{VAR} are expanded"},
        {"all", 0, OPTION_FLAG, &options.all_calls, NULL, "keep the hot queries too"},
        {"no-data", 0, OPTION_FLAG, &options.no_data, NULL,
         "keep hashes of uploads, and not their bytes"},
        {"gpu-times", 0, OPTION_FLAG, &options.gpu_times, NULL,
         "add when kernels and copies ran on the GPU"},
        {"collectives", 0, OPTION_FLAG, &options.collectives, NULL,
         "keep what NCCL delivered, so that this rank replays alone"},
        {"max-size", 0, OPTION_SIZE, &max_size, "SIZE", "bound the trace, as in 500M"},
        {"window", 0, OPTION_SECONDS, &options.window, "DURATION",
         "keep at least that much of the end, as in 10m, and drop the rest"},
        {"label", 0, OPTION_LIST, &labels, "KEY=VALUE",
         "a pair for dashboards to group by; may be repeated"},
    };
    int first = options_parse(&record_command, specs, LENGTH(specs), argc, argv);
    EACH (pair, &labels)
        PUSH(&options.labels, parse_label(*pair));
    free(labels.items);
    if (first == argc)
        usage_error(&record_command, "record needs a program to run");
    if (max_size && (uint64_t)max_size < SMALLEST_MAX_SIZE)
        usage_error(&record_command, "--max-size must be at least 4M");
    if (options.window && options.no_data)
        usage_error(&record_command, "--window needs snapshots of memory, which --no-data forbids");
    if (options.collectives && options.no_data)
        usage_error(&record_command, "--collectives keeps data, which --no-data forbids");
    options.command = argv + first;
    options.max_size = max_size;
    options.output = expand_output(options.output);
    collector_record(&options);
}

const struct command record_command = {
    "record",
    "[--] PROGRAM [ARGS...]",
    "Run a program, write its trace, and explain a failure",
    "cutrace record -o train.db python train.py",
    run,
    .wraps_program = true,
};
