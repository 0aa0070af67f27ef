// Tells which of the calls that a verdict rests on were really issued. It reports each outermost
// call whose recorded failure was tried again as `failed`, and each call whose edit reached the
// driver or the runtime as `edited`.
#include "analysis/model/failures.h"
#include "replay/worker/observer.h"

static void report(const struct observation *observation, const char *key, int64_t call)
{
    cJSON *finding = cJSON_CreateObject();
    value_add(finding, key, value_from_signed(call));
    observation_report(observation, finding);
}

static void after(struct observation *observation, const struct step *step, int result)
{
    (void)result;
    // A wait stands for a call that met a fault.
    if (api_result_is_sticky(step->call.code))
        return;
    if (step->call.code && step->outer.code && !failure_is_expected(&step->outer))
        report(observation, "failed", step->outer.id);
    if (step->edited)
        report(observation, "edited", step->call.id);
    // A launch through the runtime takes its parameters from the nested call.
    if (step->replaced.id && step->roles.path[ROLE_HOST_FUNCTION] &&
        edits_find(&observation->worker->edits, step->replaced.id))
        report(observation, "edited", step->replaced.id);
}

OBSERVER(.name = "issued calls", .after = after);
