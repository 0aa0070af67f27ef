#include "replay/search/search.h"

#include <string.h>

void experiment_list_free(experiment_list *log)
{
    EACH (experiment, log)
        free(experiment->change);
    free(log->items);
}

void search_free(struct search *search)
{
    recorded_fault_free(&search->fault);
    outcome_free(&search->outcome);
}

static bool waits_before(const struct job *job, int64_t call)
{
    for (size_t i = 0; i < job->request_count; i++) {
        const struct request *request = &job->requests[i];
        if ((strcmp(request->observer, "serial") == 0 && request->call < call) ||
            (strcmp(request->observer, "barrier") == 0 && request->call == call))
            return true;
    }
    return false;
}

static bool is_fault_sought(const struct search *search, const struct job *job)
{
    struct met_failure met = search->outcome.fault;
    if (search->takes_any_work || !search->fault.report.id)
        return api_results_are_one_fault(met.code, search->code);
    return recorded_fault_matches(search->trace, &search->fault, met, waits_before(job, met.call));
}

static int64_t find_sought(const struct search *search, const struct job *job)
{
    const struct outcome *outcome = &search->outcome;
    if (api_result_is_sticky(search->code))
        return is_fault_sought(search, job) ? outcome->fault.call : 0;
    EACH (met, &outcome->met) {
        struct call call;
        // A failure that the recording has too, and that is not the one sought, was passed over for
        // a reason.
        if (met->code == search->code && trace_call(search->trace, met->call, &call) &&
            (call.id == search->call || !call.code))
            return call.id;
    }
    return 0;
}

static int64_t try_once(struct search *search, struct job job)
{
    job.process = search->process;
    job.quiet = true;
    job.replacements = search->replacements;
    job.time_limit = search->time_limit;
    trial_run(search->trace, &job, &search->outcome);
    search->trials++;
    const struct progress *progress = &search->outcome.progress;
    int64_t found = progress->ending == ENDING_FINISHED ? find_sought(search, &job) : 0;
    search->obstacle =
        found ? (struct met_failure){0} : outcome_stop(&search->outcome, search->trace);
    if (!search->first_obstacle.code)
        search->first_obstacle = search->obstacle;
    if (!search->lacking_upload)
        search->lacking_upload = progress->lacking_upload;
    if (search->report)
        search->report(search, &job, found);
    return found;
}

int64_t search_try(struct search *search, struct job job)
{
    int64_t found = try_once(search, job);
    enum ending ending = search->outcome.progress.ending;
    search->has_finished |= ending == ENDING_FINISHED;
    // Other programs can keep a shared GPU from a replay for over a minute.
    if (ending != ENDING_TIMED_OUT || !search->has_finished || search->has_retried)
        return found;
    search->has_retried = true;
    return try_once(search, job);
}

int64_t search_test(struct search *search, struct job job)
{
    int64_t found = search_try(search, job);
    for (int i = 1;
         i < search->repeats && !found && search->outcome.progress.ending == ENDING_FINISHED; i++)
        found = search_try(search, job);
    return found;
}

stored_list search_stored_pointers(const struct search *search, bool *partial)
{
    stored_list stored = {0};
    EACH_FINDING (finding, &search->outcome, "barrier") {
        if (value_at(finding, "partial"))
            *partial = true;
        else
            PUSH(&stored, (struct stored_word){.address = value_number_at(finding, "address"),
                                               .value = value_number_at(finding, "value")});
    }
    return stored;
}
