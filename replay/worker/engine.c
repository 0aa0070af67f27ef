#include "replay/worker/engine.h"

#include <string.h>

#include "replay/worker/actions.h"
#include "replay/worker/contents.h"
#include "replay/worker/feed.h"
#include "replay/worker/issue.h"
#include "replay/worker/machine.h"
#include "replay/worker/observer.h"
#include "replay/worker/turns.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker names the bounds of a section so
extern const struct observer *const __start_cutrace_observers[], *const __stop_cutrace_observers[];
// NOLINTEND(bugprone-reserved-identifier)

static void start_observer(struct worker *worker, const struct request *request)
{
    for (const struct observer *const *each = __start_cutrace_observers;
         each != __stop_cutrace_observers; each++) {
        if (strcmp((*each)->name, request->observer) == 0) {
            PUSH(&worker->observations,
                 (struct observation){.observer = *each,
                                      .worker = worker,
                                      .request = *request,
                                      .state = allocate((*each)->state_size)});
            return;
        }
    }
    die(STATUS_CANNOT, "this build of cutrace has no observer '%s'", request->observer);
}

static void issue(struct worker *worker, struct step *step)
{
    plan_issue(worker->plan, step);
    if (!step->plain_launch)
        issue_forget_encodings(worker);
    int result = actions_run(worker, step, &step->actions);
    plan_follow(worker->plan, step, result);
    result = result ? result : actions_run(worker, step, &step->actions);
    worker_judge(worker, step, result);
    EACH (observation, &worker->observations) {
        if (observation->observer->after)
            observation->observer->after(observation, step, result);
    }
}

static void perform(void *context, struct step *step)
{
    struct worker *worker = context;
    struct progress *progress = worker->exchange.progress;
    if (step->begins) {
        progress->current = step->outer.id;
        progress->calls++;
    }
    int fault = actions_run(worker, step, &step->actions);
    if (fault)
        worker_note_failure(worker, progress->current, fault);
    do {
        step->again = false;
        EACH (observation, &worker->observations) {
            if (step->call.id && observation->observer->before)
                observation->observer->before(observation, step);
        }
        if (step->issued && !worker->faulted)
            issue(worker, step);
        else if (!worker->faulted) // later calls rely on what the host wrote before this one
            contents_write_host(worker, step);
    } while (step->again && step->issued && !worker->faulted);
}

static struct step *next_step(void *context)
{
    struct worker *worker = context;
    return worker->faulted ? NULL : plan_next(worker->plan);
}

void engine_main(const char *path, int file)
{
    struct worker worker = {0};
    const struct job *job = &worker.job;
    worker.exchange = exchange_join(file, &worker.job);
    worker.trace = trace_open(path);
    EACH (edit, &job->edits)
        edits_add(&worker.edits, worker.trace, *edit);
    struct feed *feed = job->selection ? NULL : feed_start(worker.trace, job->process);
    for (size_t i = 0; i < job->request_count; i++)
        start_observer(&worker, &job->requests[i]);
    EACH (observation, &worker.observations) {
        if (observation->observer->start)
            observation->observer->start(observation);
    }
    machine_start(&worker);
    uint64_t absent = worker.devices.absent;
    worker.plan = plan_begin(worker.trace, (struct plan_options){.process = job->process,
                                                                 .until = job->until,
                                                                 .selection = job->selection,
                                                                 .edits = &worker.edits,
                                                                 .keep_addresses = true,
                                                                 .absent_devices = absent,
                                                                 .read = feed_next,
                                                                 .source = feed});
    struct turns turns = {.next = next_step, .perform = perform, .context = &worker};
    turns_run(&turns);
    worker_end(&worker, ENDING_FINISHED);
}
