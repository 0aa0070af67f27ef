#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/numbers.h"
#include "replay/search/reduce.h"
#include "tools/cutrace/commands/checks.h"
#include "tools/cutrace/commands/target.h"
#include "tools/cutrace/formats/json.h"

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
    static const char notice[] =
        "cutrace: stopping as soon as a trace that fails is saved; interrupt again to stop now\n";
    (void)signal;
    int saved = errno;
    interrupted = true;
    ssize_t written = write(STDERR_FILENO, notice, sizeof notice - 1);
    (void)written;
    errno = saved;
}

static void report_progress(size_t calls, int trials)
{
    inform("trial %d: down to %zu call%s", trials, calls, plural(calls));
}

static void print_result(const struct search *search, const struct reduction *reduction, bool json)
{
    int64_t before = 0;
    EACH (process, trace_processes(search->trace))
        before += process->id == search->process ? process->calls : 0;
    if (!json) {
        print_line(stdout, "reduced %" PRId64 " calls to %zu in %d trials%s: %s", before,
                   reduction->calls, search->trials,
                   reduction->cut_short ? ", and stopped early" : "", reduction->output);
        return;
    }
    cJSON *result = cJSON_CreateObject();
    value_add(result, "calls_before", value_from_signed(before));
    value_add(result, "calls_after", value_from_unsigned(reduction->calls));
    value_add(result, "trials", value_from_signed(search->trials));
    value_add(result, "stopped_early", cJSON_CreateBool(reduction->cut_short));
    json_print(result);
}

static bool reduce_failure(struct target *target, struct trace *trace, struct reduction *reduction,
                           bool json)
{
    struct search search;
    struct bisection bisection;
    bool found = target_bisect(target, trace, &search, &bisection);
    if (found) {
        reduce_run(&search, &bisection, reduction);
        print_result(&search, reduction, json);
    } else if (bisection.diagnosis.beyond_replay) {
        inform("no replay can show this failure, as %s. See 'cutrace explain'",
               bisection.diagnosis.beyond_replay);
    }
    bisection_free(&bisection);
    search_free(&search);
    return found;
}

static bool reduce_finding(struct check_options *options, struct trace *trace, int64_t process,
                           struct reduction *reduction, bool json)
{
    struct checkup checkup = checks_run(options, trace, command_pick_process(trace, process));
    const struct diagnosis *finding = checks_pick(options, &checkup);
    if (finding) {
        struct search search = {.trace = trace,
                                .process = checkup.process,
                                .time_limit = checkup.time_limit,
                                .trials = checkup.replays};
        reduce_run(
            &search,
            &(struct bisection){.diagnosis = *finding, .failing = diagnosis_last_call(finding)},
            reduction);
        print_result(&search, reduction, json);
    }
    checkup_free(&checkup);
    return finding != NULL;
}

static int run(int argc, char **argv)
{
    struct target target = {0};
    struct check_options checks = {0};
    struct reduction reduction = {.interrupted = &interrupted, .report = report_progress};
    int64_t time_limit = 0;
    bool json = false;
    const struct option_spec specs[] = {
        {"output", 'o', OPTION_TEXT, &reduction.output, "FILE", "the reduced trace"},
        {"time-limit", 0, OPTION_SECONDS, &time_limit, "SECONDS",
         "stop after that long, and keep the best so far"},
        TARGET_OPTIONS(&target),
        FINDING_OPTION(&checks),
        CHECK_OPTIONS(&checks),
        JSON_OPTION(&json),
    };
    int first = options_parse(&reduce_command, specs, LENGTH(specs), argc, argv);
    if (!reduction.output)
        usage_error(&reduce_command, "reduce needs -o FILE for the reduced trace");
    if (checks.finding && target.error)
        usage_error(&reduce_command, "give --finding or --error, not both");
    if (!checks.finding && check_options_narrow(&checks))
        usage_error(&reduce_command, "--for and --calls go with --finding");
    struct trace *trace = command_open_trace(&reduce_command, argc - first, argv + first);
    command_check_trace_output(trace, reduction.output);
    reduction.deadline = time_limit ? clock_now() + time_limit : 0;

    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    checks.time_limit = target.trial_time_limit;
    bool found = checks.finding ? reduce_finding(&checks, trace, target.process, &reduction, json)
                                : reduce_failure(&target, trace, &reduction, json);
    trace_close(trace);
    return found ? STATUS_DONE : STATUS_DIFFERENT;
}

const struct command reduce_command = {
    "reduce",
    "[TRACE] -o FILE",
    "Shrink a trace to a few calls that fail the same way",
    "cutrace reduce -o small.db && cutrace export small.db --format c -o repro.c",
    run,
    .wraps_program = false,
};
