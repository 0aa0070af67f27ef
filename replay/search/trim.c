#include "replay/search/trim.h"

#include <unistd.h>

#include "replay/search/readbacks.h"

static cJSON *describe(const struct trim *trim)
{
    cJSON *settings = cJSON_CreateObject();
    value_add(settings, "output", cJSON_CreateString(trim->output));
    value_add(settings, "last", value_from_signed(trim->last));
    cJSON *objects = trim->objects ? cJSON_AddArrayToObject(settings, "objects") : NULL;
    struct map_entry entry;
    for (size_t position = 0; objects && map_next(trim->objects, &position, &entry);)
        cJSON_AddItemToArray(objects, value_from_unsigned(entry.key));
    return settings;
}

bool trim_run(struct trace *trace, struct trim *trim, struct outcome *outcome)
{
    const struct request requests[] = {
        {.observer = READBACKS},
        {.observer = "snapshot", .call = trim->from, .settings = describe(trim)}};
    trial_run(trace,
              &(struct job){.process = trim->process,
                            .until = trim->from,
                            .requests = requests,
                            .request_count = LENGTH(requests),
                            .quiet = true,
                            .time_limit = trim->time_limit},
              outcome);
    cJSON_Delete(requests[1].settings);
    trim->difference = outcome->progress.results.call;
    EACH_FINDING (finding, outcome, READBACKS) {
        int64_t call = (int64_t)value_number_at(finding, "call");
        if (call && (!trim->difference || call < trim->difference))
            trim->difference = trace_outermost_id(trace, call);
    }
    const cJSON *result = outcome_finding(outcome, "snapshot", NULL);
    trim->bytes = value_number_at(result, "bytes");
    trim->error = value_at(result, "error") ? duplicate(value_text_at(result, "error")) : NULL;
    if (!result)
        unlink(trim->output);
    return result && !trim->error;
}
