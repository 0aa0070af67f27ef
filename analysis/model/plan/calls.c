// The actions that make a step's call, and those that follow it.
#include <string.h>

#include "analysis/model/plan/private.h"

cJSON *step_edit(struct step *step)
{
    if (!step->copy)
        step->arguments = step->copy = cJSON_Duplicate(step->arguments, true);
    step->edited = true;
    return step->copy;
}

uint64_t step_stream(const struct step *step)
{
    return api_stream(step->call.api, step->roles.value[ROLE_STREAM]);
}

// Options that are numbers shape the code. The others point at the program's logs and tables.
static bool shapes_code(const char *option)
{
    return !strstr(option, "_LOG_") && !strstr(option, "_SYMBOL_") &&
           !strstr(option, "_REFERENCED_") && !strstr(option, "_WALL_TIME");
}

static void choose_options(struct step *step)
{
    const char *path = step->roles.path[ROLE_JIT_NAMES];
    const cJSON *names = value_at(step->arguments, path);
    const cJSON *values = value_at(step->arguments, step->roles.path[ROLE_JIT_VALUES]);
    if (!names || !values)
        return;
    const struct api_type *type = value_type_at(step->call.api, path);
    for (const cJSON *name = names->child, *value = values->child; name && value;
         name = name->next, value = value->next) {
        struct jit_option option = {.value = value_number_at(value, "")};
        if (!value_scalar(name, type, &option.option))
            continue;
        option.name = api_enumerator_name(type, (int64_t)option.option);
        if (!option.name || shapes_code(option.name))
            PUSH(&step->options, option);
    }
}

static void issue_load(struct plan *plan, struct step *step)
{
    bool whole = step->payloads.count > 0;
    EACH (payload, &step->payloads)
        whole = whole && trace_stored_size(plan->trace, payload) == payload->size;
    if (!whole)
        step->payloads.count = 0;
    choose_options(step);
    if (!whole && !step->call.code)
        ADD_ACTION(&step->actions, ACTION_REFUSE, .reason = "the trace lacks its module image");
    else if (!whole && api_role(step->call.api, ROLE_FILE))
        ADD_ACTION(&step->actions, ACTION_LOAD_ABSENT);
    else
        ADD_ACTION(&step->actions, ACTION_LOAD);
}

void plan_issue(struct plan *plan, struct step *step)
{
    const struct api *api = step->call.api;
    // A call that met a fault never got to its own work. What it asked the driver was whether there
    // is one.
    bool met_fault = api_result_is_sticky(step->call.code);
    step->actions.count = step->twins.count = step->options.count = step->offers = 0;
    step->context = contexts_current(plan);
    step->plain_launch = api->kind == KIND_LAUNCH && api->domain == DOMAIN_DRIVER &&
                         !step->edited && !step->payloads.count && !met_fault &&
                         !host_memory_is_awaited(plan, step);
    if (step->plain_launch) {
        ADD_ACTION(&step->actions, ACTION_ISSUE);
        return;
    }
    roles_from_value(&step->roles, api, step->arguments);
    if (met_fault) {
        contexts_add_wait(plan, &step->actions);
    } else if (api->kind == KIND_LOAD && api->domain == DOMAIN_DRIVER) {
        issue_load(plan, step);
    } else {
        host_memory_issue(plan, step);
        placement_issue(plan, step);
    }
}

void plan_follow(struct plan *plan, struct step *step, int result)
{
    step->actions.count = 0;
    if (step->plain_launch || api_result_is_sticky(step->call.code))
        return;
    if (!result && step->roles.path[ROLE_SYMBOL] && step->call.api->kind == KIND_COPY)
        ADD_ACTION(&step->actions, ACTION_COPY_SYMBOL, .handle = step_stream(step));
    if (!result)
        placement_follow(plan, step);
    host_memory_follow(plan, step, result);
    contexts_follow(plan, step, result);
}
