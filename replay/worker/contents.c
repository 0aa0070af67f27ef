#include "replay/worker/contents.h"

#include "replay/worker/actions.h"
#include "replay/worker/host_memory.h"

bool step_is_work(const struct worker *worker, const struct step *step)
{
    return step->issued && !step->call.code && KIND_BIT(step->call.api->kind) & KINDS_OF_WORK &&
           !plan_is_capturing(worker->plan) && !worker->faulted;
}

bool step_is(const struct worker *worker, const struct step *step, const cJSON *work)
{
    return step_is_work(worker, step) && step->call.id == (int64_t)value_number_at(work, "call") &&
           step->node.number == (int)value_number_at(work, "node");
}

cJSON *step_describe(const struct step *step)
{
    cJSON *work = cJSON_CreateObject();
    value_add(work, "call", value_from_signed(step->call.id));
    value_add(work, "node", value_from_signed(step->node.number));
    value_add(work, "source", value_from_signed(step->node.call));
    return work;
}

bool contents_settle(struct worker *worker, const struct step *step, int64_t call)
{
    int fault = worker->faulted ? 0 : actions_wait_for_gpu(worker, step);
    if (fault)
        worker_note_failure(worker, call, fault);
    return !worker->faulted;
}

// A copy's source, and what a graph's host nodes write, are part of the call's own work.
static bool comes_before(const struct step *step, const struct payload *payload)
{
    return payload_is_change(payload->role) ||
           (payload->role == PAYLOAD_MAPPED && step->call.api->kind != KIND_COPY);
}

bool step_follows_host(const struct step *step)
{
    EACH (payload, &step->payloads) {
        if (comes_before(step, payload))
            return true;
    }
    return false;
}

void contents_write_host(struct worker *worker, struct step *step)
{
    if (!step_follows_host(step))
        return;
    plan_issue(worker->plan, step);
    EACH (action, &step->actions) {
        bool has_payload = action->kind == ACTION_WRITE || action->kind == ACTION_COMPARE;
        if (has_payload ? comes_before(step, &action->payload)
                        : action->kind == ACTION_USE_PAGEABLE)
            host_memory_run(worker, step, action);
    }
    size_t kept = 0;
    EACH (payload, &step->payloads) {
        if (!comes_before(step, payload))
            step->payloads.items[kept++] = *payload;
    }
    step->payloads.count = kept;
}

void contents_write_host_nodes(struct worker *worker, struct step *step)
{
    plan_issue(worker->plan, step);
    EACH (action, &step->actions) {
        if (action->kind != ACTION_WRITE || action->timing != TIMING_IN_HOST_NODES)
            continue;
        action->timing = TIMING_NOW;
        host_memory_run(worker, step, action);
    }
}

bool contents_prepare(struct worker *worker, struct step *step)
{
    if (!contents_settle(worker, step, step->outer.id - 1))
        return false;
    if (!step_follows_host(step))
        return true;
    contents_write_host(worker, step);
    return contents_settle(worker, step, step->outer.id - 1);
}

uint64_t contents_locate(const struct worker *worker, const struct step *step, uint64_t address)
{
    const struct object *object = memory_base(plan_memory(worker->plan), step->now, address);
    bool is_pageable = !object || object->kind == OBJECT_REGISTERED;
    return addresses_translate(&worker->addresses, is_pageable ? NULL : object, address);
}

static bool is_live(const struct worker *worker, const struct step *step, uint64_t address)
{
    const struct object *object = memory_find(plan_memory(worker->plan), step->now, address);
    return object && object->kind != OBJECT_RESERVATION && object_is_live(object, step->now);
}

bool contents_read(struct worker *worker, const struct step *step, void *bytes, uint64_t address,
                   size_t size)
{
    return is_live(worker, step, address) &&
           !driver.cuMemcpy((uintptr_t)bytes, contents_locate(worker, step, address), size);
}

bool contents_write(struct worker *worker, const struct step *step, uint64_t address,
                    const void *bytes, size_t size)
{
    return is_live(worker, step, address) &&
           !driver.cuMemcpy(contents_locate(worker, step, address), (uintptr_t)bytes, size) &&
           !driver.cuCtxSynchronize();
}
