#include "replay/worker/actions.h"

#include "replay/worker/host_memory.h"
#include "replay/worker/issue.h"
#include "replay/worker/modules.h"
#include "replay/worker/pages.h"
#include "replay/worker/restore.h"
#include "replay/worker/runtime.h"
#include "replay/worker/twins.h"

static int try_on_twins(struct worker *worker, const struct step *step)
{
    uint64_t *twins = twins_make(worker, step);
    int result = issue_call(worker, step, twins);
    twins_free(step, twins,
               !result && (step->call.api->kind == KIND_FREE || worker->ends_on_success));
    return result;
}

static int synchronize(void)
{
    int result = driver.cuCtxSynchronize();
    return api_result_is_sticky(result) ? result : CUDA_SUCCESS;
}

// Actions that cannot fail, or whose failure the step's own call will meet too.
static void prepare(struct worker *worker, const struct step *step, const struct action *action)
{
    struct addresses *addresses = &worker->addresses;
    switch (action->kind) {
    case ACTION_REFUSE:
        worker_refuse(worker, "%s", action->reason);
    case ACTION_SET_CONTEXT:
        driver.cuCtxSetCurrent(
            (CUcontext)handles_translate(addresses, OBJECT_CONTEXT, action->handle));
        break;
    case ACTION_WAIT_FOR_STREAM:
        driver.cuStreamSynchronize(worker_stream(worker, action->handle));
        break;
    case ACTION_END_CAPTURE:
        driver.cuStreamEndCapture(worker_stream(worker, action->handle), &(CUgraph){0});
        break;
    case ACTION_RESERVE:
        reserve_addresses(worker, action);
        break;
    case ACTION_ADOPT:
        addresses_move(
            addresses, action->object,
            native_role(step->call.api, ROLE_ADDRESS, worker->parameters, read_directly));
        break;
    default:
        host_memory_run(worker, step, action);
    }
}

static int run(struct worker *worker, const struct step *step, const struct action *action)
{
    switch (action->kind) {
    case ACTION_ISSUE:
        return issue_call(worker, step, NULL);
    case ACTION_TRY:
        return try_on_twins(worker, step);
    case ACTION_LOAD:
        return modules_load(worker, step);
    case ACTION_LOAD_ABSENT: // a trace never makes its replay read a file
        return driver.cuModuleLoad(&(CUmodule){0}, "/proc/self/no such module");
    case ACTION_COPY_SYMBOL:
        return runtime_copy_symbol(worker, step);
    case ACTION_SYNCHRONIZE:
        return synchronize();
    case ACTION_RESTORE:
        return restore_piece(worker, step, action);
    case ACTION_MAP:
        return map_placed_memory(worker, action);
    case ACTION_UNMAP:
        return unmap_placed_memory(worker, action);
    default:
        prepare(worker, step, action);
        return CUDA_SUCCESS;
    }
}

int actions_run(struct worker *worker, const struct step *step, const action_list *actions)
{
    EACH (action, actions) {
        int result = run(worker, step, action);
        if (result)
            return result;
    }
    return CUDA_SUCCESS;
}

int actions_wait_for_gpu(struct worker *worker, const struct step *step)
{
    action_list actions = plan_wait_for_gpu(worker->plan);
    int fault = actions_run(worker, step, &actions);
    free(actions.items);
    return fault;
}
