#include "replay/search/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/paths.h"

#define SHOWN_EVERY (5 * SECOND)

static pid_t start_worker(const char *path, int file, int output)
{
    char *executable = path_of_executable();
    char *number = format_string("%d", file);
    fflush(NULL);
    pid_t worker = fork();
    if (worker < 0)
        die(STATUS_CANNOT, "cannot start a replay: %s", strerror(errno));
    if (worker == 0) {
        // It ends with the command, which decides for itself what Ctrl-C means.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGINT, SIG_IGN);
        // What kernels print must not mix with the command's results.
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execl(executable, "cutrace", "worker", path, number, NULL);
        die(STATUS_CANNOT, "cannot run %s: %s", executable, strerror(errno));
    }
    free(number);
    free(executable);
    return worker;
}

static int wait_for_worker(const struct trial *trial, int64_t time_limit, bool *timed_out)
{
    int status = 0;
    int64_t start = clock_now();
    int64_t shown = start;
    int64_t call = 0;
    *timed_out = false;
    while (waitpid(trial->worker, &status, WNOHANG) == 0) {
        if (trial->job.show_progress && call != trial->exchange.progress->current) {
            call = trial->exchange.progress->current;
            start = clock_now();
        }
        if (trial->job.show_progress && clock_now() - shown > SHOWN_EVERY) {
            trial->job.show_progress(&trial->job, call);
            shown = clock_now();
        }
        if (!*timed_out && clock_now() - start > time_limit)
            *timed_out = kill(trial->worker, SIGKILL) == 0;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    return status;
}

static void collect_failures(struct outcome *outcome)
{
    EACH_FINDING (finding, outcome, FROM_FAILURE) {
        struct met_failure failure = {.call = (int64_t)value_number_at(finding, "call"),
                                      .code = (int)value_number_at(finding, "code")};
        PUSH(&outcome->met, failure);
        if (api_result_is_sticky(failure.code))
            outcome->fault = failure;
    }
}

struct trial trial_start(struct trace *trace, const struct job *job)
{
    int output = job->quiet ? memfd_create("cutrace-output", MFD_CLOEXEC) : dup(STDERR_FILENO);
    if (output < 0)
        die(STATUS_CANNOT, "cannot start a replay: %s", strerror(errno));
    struct exchange exchange = exchange_create(job);
    signal(SIGCHLD, SIG_DFL);
    return (struct trial){start_worker(trace_path(trace), exchange.file, output), output, *job,
                          exchange};
}

int trial_finish(struct trial *trial, int64_t time_limit, struct outcome *outcome)
{
    bool timed_out;
    int status = wait_for_worker(trial, time_limit, &timed_out);
    outcome_free(outcome);
    outcome->findings = exchange_finish(&trial->exchange, &outcome->progress);
    outcome->output = trial->job.quiet ? exchange_read_file(trial->output, 0) : duplicate("");
    close(trial->output);
    collect_failures(outcome);
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (timed_out && outcome->progress.ending == ENDING_CRASHED)
        outcome->progress.ending = ENDING_TIMED_OUT;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

// All trials of a command map them alike, so it is said once.
static void tell_moved_devices(const struct progress *progress)
{
    static bool is_told;
    struct text moves = {0};
    for (int ordinal = 0; ordinal < MOST_DEVICES && !is_told; ordinal++) {
        if (progress->moved_devices & device_bit(ordinal))
            text_add(&moves,
                     moves.length ? ", and device %d on device %d"
                                  : "recorded device %d is replayed on device %d",
                     ordinal, progress->device_here[ordinal]);
    }
    if (moves.length)
        inform("%s; all output keeps the recorded numbers", moves.data);
    is_told |= moves.length > 0;
    text_free(&moves);
}

void trial_run(struct trace *trace, const struct job *job, struct outcome *outcome)
{
    for (int i = 0; i < TRIAL_ATTEMPTS; i++) {
        struct trial trial = trial_start(trace, job);
        int status = trial_finish(&trial, job->time_limit, outcome);
        tell_moved_devices(&outcome->progress);
        if (status && outcome->progress.ending == ENDING_CRASHED) {
            fputs(outcome->output, stderr);
            _Exit(status);
        }
        if (outcome->progress.ending != ENDING_ADDRESSES_TAKEN)
            return;
    }
    if (outcome->progress.reserve_result)
        die(STATUS_CANNOT,
            "the driver refused to reserve the recorded addresses for the replay (%s). Lift any "
            "limit on address space (ulimit -v), or replay on another machine",
            api_result_name(DOMAIN_DRIVER, outcome->progress.reserve_result));
    die(STATUS_CANNOT,
        "the recorded addresses were taken in %d fresh processes. If address "
        "randomisation is off, as it is under a debugger, turn it on",
        TRIAL_ATTEMPTS);
}

int64_t trial_default_time_limit(struct trace *trace)
{
    return (int64_t)smaller(sum(60 * SECOND, product(3, trace_number(trace, "duration"))),
                            INT64_MAX);
}

void outcome_free(struct outcome *outcome)
{
    cJSON_Delete(outcome->findings);
    free(outcome->met.items);
    free(outcome->output);
    *outcome = (struct outcome){0};
}

const cJSON *outcome_finding(const struct outcome *outcome, const char *from, const cJSON *previous)
{
    const cJSON *finding = previous ? previous->next : cJSON_GetArrayItem(outcome->findings, 0);
    while (finding && strcmp(value_text_at(finding, "from"), from) != 0)
        finding = finding->next;
    return finding;
}

const char *outcome_refusal(const struct outcome *outcome)
{
    return value_text_at(outcome_finding(outcome, FROM_REFUSAL, NULL), "reason");
}

int outcome_code(const struct outcome *outcome, int64_t call)
{
    EACH (failure, &outcome->met) {
        if (failure->call == call)
            return failure->code;
    }
    return 0;
}

struct met_failure outcome_stop(const struct outcome *outcome, struct trace *trace)
{
    struct met_failure last = {outcome->progress.current,
                               outcome_code(outcome, outcome->progress.current)};
    struct call call;
    bool is_new = last.code && trace_call(trace, last.call, &call) && !call.code;
    return outcome->fault.code || !is_new ? outcome->fault : last;
}

void outcome_require_finished(const struct outcome *outcome, struct trace *trace)
{
    struct call call;
    const char *name =
        trace_call(trace, outcome->progress.current, &call) ? call.api->name : "start-up";
    if (outcome->progress.ending == ENDING_UNSUPPORTED)
        die(STATUS_CANNOT, "call %" PRId64 ", %s, cannot be replayed: %s",
            outcome->progress.current, name, outcome_refusal(outcome));
    if (outcome->progress.ending == ENDING_TIMED_OUT)
        die(STATUS_CANNOT,
            "the replay was still at call %" PRId64
            ", %s, when its time ran out. Raise the time limit",
            outcome->progress.current, name);
    if (outcome->progress.ending != ENDING_CRASHED)
        return;
    // The C library and the driver say why they abort.
    const char *last_line = outcome->output;
    for (const char *end = strchr(last_line, '\n'); end && end[1]; end = strchr(last_line, '\n'))
        last_line = end + 1;
    if (*last_line)
        inform("the replay's last output was: %.*s", (int)strcspn(last_line, "\n"), last_line);
    die(STATUS_CANNOT,
        "the replay died of signal %d (%s) at call %" PRId64
        ", %s, so it tells nothing of the program from there on",
        outcome->signal, strsignal(outcome->signal), outcome->progress.current, name);
}
