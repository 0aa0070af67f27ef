// Calls about devices that the program did not use, and that the replay has no place for. Those
// that are still issued go to a device in use.
#include "analysis/model/plan/private.h"

static void note_output(const struct reference *reference, void *found)
{
    *(bool *)found |= reference->direction & FIELD_OUT && reference->value;
}

static bool gives_object(const struct api *api, const cJSON *arguments)
{
    bool found = false;
    value_each_reference(api, arguments, note_output, &found);
    return found;
}

// A setting or a reset would harm the device that stood in.
static bool is_left_out(const struct step *step, bool names_others)
{
    const struct api *api = step->call.api;
    if (api->kind == KIND_TEARDOWN)
        return true;
    if (step->call.code || gives_object(api, step->arguments))
        return false;
    return api->class == CLASS_QUERY || (api->kind == KIND_OTHER && !names_others);
}

void absent_devices_leave_out(const struct plan *plan, struct step *step)
{
    uint64_t absent = plan->options.absent_devices;
    uint64_t named = absent && !step->edited ? ordinals_named(step->call.api, step->arguments) : 0;
    if (!(named & absent))
        return;
    step->issued = !is_left_out(step, named & ~absent);
    if (!step->issued || step->call.code)
        return;
    step->arguments = step->copy = cJSON_Duplicate(step->arguments, true);
    ordinals_remove(step->call.api, step->copy, absent);
}
