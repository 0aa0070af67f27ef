#include "replay/worker/worker.h"

#include "analysis/model/failures.h"
#include "replay/worker/observer.h"

void worker_end(struct worker *worker, enum ending ending)
{
    EACH (observation, &worker->observations) {
        if (observation->observer->finish)
            observation->observer->finish(observation);
    }
    worker->exchange.progress->moved_objects = worker->addresses.patched_count;
    worker->exchange.progress->ending = ending;
    fflush(NULL);
    // A debugging tool reports from the driver's exit handlers. A trial has no use for them.
    if (worker->job.quiet || ending != ENDING_FINISHED)
        _Exit(0);
    exit(0);
}

void worker_refuse(struct worker *worker, const char *format, ...)
{
    struct text reason = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&reason, format, arguments);
    va_end(arguments);
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "reason", value_from_text(reason.data));
    exchange_send(&worker->exchange, FROM_REFUSAL, finding);
    text_free(&reason);
    worker_end(worker, ENDING_UNSUPPORTED);
}

uint64_t worker_mebibytes_lacking(uint64_t size)
{
    size_t available = 0;
    size_t total;
    driver.cuMemGetInfo(&available, &total);
    return round_up(larger(size, available + 1) - available, MIB) / MIB;
}

void worker_note_failure(struct worker *worker, int64_t call, int code)
{
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, "call", value_from_signed(call));
    value_add(finding, "code", value_from_signed(code));
    exchange_send(&worker->exchange, FROM_FAILURE, finding);
    if (api_result_is_sticky(code)) {
        worker->faulted = true;
        plan_stop(worker->plan);
    }
}

static void note_difference(struct differences *differences, const struct step *step, int result)
{
    if (!differences->count)
        *differences = (struct differences){
            .call = step->outer.id, .recorded = step->call.code, .replayed = result};
    differences->count++;
}

static void note_object(const struct reference *reference, void *found)
{
    *(bool *)found |= reference->direction & FIELD_IN && reference->value;
}

// A query changes nothing, and what the program made of the answer is in its later calls. On a
// machine like the recorded one, an answer about the program's own objects must stay the same.
static bool may_answer_otherwise(const struct worker *worker, const struct step *step)
{
    const struct progress *progress = worker->exchange.progress;
    if (step->call.api->class != CLASS_QUERY || step->edited ||
        api_result_is_sticky(step->call.code) ||
        (step->call.code && step->outer.code &&
         failure_judge(worker->trace, &step->outer) == VERDICT_UNHANDLED))
        return false;
    bool is_about_object = false;
    value_each_reference(step->call.api, step->arguments, note_object, &is_about_object);
    return !is_about_object || progress->is_other_gpu || progress->is_other_driver;
}

void worker_judge(struct worker *worker, const struct step *step, int result)
{
    const struct call *call = &step->call;
    struct progress *progress = worker->exchange.progress;
    // Whether work has finished, and which call is the first to report a fault, are matters of
    // timing.
    bool timing = (call->code == CUDA_ERROR_NOT_READY && !result) || api_result_is_sticky(result);
    bool differs = result != call->code && !timing;
    if (differs && may_answer_otherwise(worker, step)) {
        note_difference(&progress->answers, step, result);
        return;
    }
    if (differs)
        note_difference(&progress->results, step, result);
    if (!result)
        return;
    // Healthy programs probe by the thousand, so only the probe that ends a prefix is noted, or one
    // whose failure a call that is no probe passed on.
    bool is_passed_on = step->outer.code == result && !(step->outer.api->flags & API_PROBE);
    bool probe =
        call->api->flags & API_PROBE && step->outer.id != worker->job.until && !is_passed_on;
    bool absorbed =
        result == call->code && (!step->outer.code || probe) && !api_result_is_sticky(result);
    if (result != CUDA_ERROR_NOT_READY && !absorbed)
        worker_note_failure(worker, step->outer.id, result);
    // What follows would only fail for want of what this call should have done.
    if (!call->code && call->api->class == CLASS_REPLAYED)
        plan_stop(worker->plan);
}
