#include "replay/search/checks/survey.h"

#include "base/numbers.h"
#include "replay/search/readbacks.h"

#define FOOTPRINTS "footprints"
#define RESULTS "results"

cJSON *survey_fill_with(uint32_t word)
{
    cJSON *settings = cJSON_CreateObject();
    value_add(settings, "word", value_from_unsigned(word));
    return settings;
}

static int64_t find_stop(struct trace *trace, const struct outcome *outcome)
{
    if (!outcome->fault.code && outcome->progress.ending != ENDING_FINISHED)
        return (int64_t)larger(outcome->progress.current, 1);
    return outcome_stop(outcome, trace).call;
}

static void read_outcome(struct trace *trace, struct survey *survey)
{
    bool are_recorded = true;
    survey->results.count = 0;
    EACH_FINDING (result, &survey->outcome, RESULTS) {
        PUSH(&survey->results, (struct result){.call = (int64_t)value_number_at(result, "call"),
                                               .digest = value_number_at(result, "digest")});
        are_recorded &= !value_number_at(result, "unrecorded");
    }
    struct readbacks readbacks = replay_readbacks(&survey->outcome);
    survey->stop = find_stop(trace, &survey->outcome);
    survey->difference = readbacks.first_call;
    survey->is_as_recorded = are_recorded && !survey->stop && !readbacks.different &&
                             !readbacks.unchecked &&
                             (size_t)readbacks.equal >= survey->results.count;
}

void survey_run(struct checkup *checkup, struct survey_plan plan, struct survey *survey)
{
    cJSON *range = cJSON_CreateObject();
    value_add(range, "first", value_from_signed(checkup->first));
    value_add(range, "last", value_from_signed(checkup->last));
    value_add(range, "unpatched", value_from_signed(!plan.checks));
    VECTOR(struct request) requests = {0};
    PUSH(&requests, (struct request){.observer = READBACKS});
    PUSH(&requests, (struct request){.observer = FOOTPRINTS, .settings = range});
    if (plan.fill)
        PUSH(&requests, (struct request){.observer = "fill", .settings = plan.fill});
    PUSH(&requests, (struct request){.observer = RESULTS});
    for (enum check check = 0; check < CHECKS; check++) {
        if (plan.checks & CHECK_BIT(check) || plan.trials[check])
            PUSH(&requests,
                 (struct request){.observer = check_names[check], .settings = plan.trials[check]});
    }
    char *note = format_string("replay %d: %s", ++checkup->replays, plan.note);
    struct job job = {.process = checkup->process,
                      .until = plan.until,
                      .replacements = checkup->replacements,
                      .requests = requests.items,
                      .request_count = requests.count,
                      .quiet = true,
                      .time_limit = checkup->time_limit,
                      .note = note,
                      .show_progress = checkup->show_progress};
    if (job.show_progress)
        job.show_progress(&job, 0);
    trial_run(checkup->trace, &job, &survey->outcome);
    read_outcome(checkup->trace, survey);
    EACH (request, &requests)
        cJSON_Delete(request->settings);
    free(requests.items);
    free(note);
}

void survey_free(struct survey *survey)
{
    outcome_free(&survey->outcome);
    free(survey->results.items);
    *survey = (struct survey){0};
}

const cJSON *survey_tallies(const struct survey *survey)
{
    const cJSON *latest = NULL;
    EACH_FINDING (tallies, &survey->outcome, FOOTPRINTS)
        latest = tallies;
    return latest;
}

void survey_note_variation(struct survey *survey, const struct survey *other)
{
    for (size_t i = 0; i < survey->results.count; i++)
        survey->results.items[i].varies |=
            i >= other->results.count ||
            other->results.items[i].digest != survey->results.items[i].digest;
}
