// What the files of the plan share.
#pragma once

#include "analysis/model/order.h"
#include "analysis/model/plan/pages.h"
#include "analysis/model/plan/plan.h"
#include "base/map.h"

// A recorded thread, as far as it has been planned.
struct planned_thread {
    int64_t id;
    struct call outer;
    bool skips_nested;
    VECTOR(uint64_t) contexts; // its stack; 0 for one that the replay cannot make current
    VECTOR(uint64_t) captures; // the streams on which it has begun one
};

// What has become of a memory object in this replay, which edits and dropped calls can make differ
// from the recording.
struct placement {
    struct range range;
    const struct object *object;
    bool placed; // at its recorded address, and not by the program's own call
    bool live;
};

struct used_context {
    int64_t id;
    int64_t destroyed;
    uint64_t handle;
    int device;
};

struct plan {
    struct trace *trace;
    struct plan_options options;
    struct step step;

    // steps.c
    struct cursor *cursor;
    size_t selected; // how many of the selection have been read
    struct call next;
    bool has_next, stopped, closed;
    int64_t last_nested; // the furthest that any outermost call so far reaches
    int64_t next_payload;
    call_list queue; // calls that come before `next`, last first
    struct call replaced;
    struct map threads;
    struct planned_thread *thread; // of the current step
    int64_t first_thread;
    const struct cut *cut; // until the plan has come to it

    // contexts.c
    bool sliced; // calls are missing, among them context switches
    bool has_nccl_kernels;
    VECTOR(struct used_context) contexts; // the live ones that calls ran in
    int captures;

    // placement.c
    const struct memory *memory;
    struct memory *own_memory;
    struct map placements; // by object
    struct map mappings;   // the calls that have made one
    struct ranges placed;  // the live ones
    struct pages pages;
    bool reserved;
    uint64_t devices; // that the process has contexts on, once pinned memory has needed them

    // host_memory.c
    struct map awaited; // a call to the last one that waits for its work
    struct map marked;  // those that have been issued, until then
    int64_t next_wait;
    action_list later; // for the start of the next call
};

#define ADD_ACTION(list, ...) PUSH(list, (struct action){.kind = __VA_ARGS__})

static inline bool plan_selects(const struct plan *plan, int64_t id)
{
    return !plan->options.selection || id_list_has(plan->options.selection, id);
}

static inline bool call_spans(const struct call *call, int64_t id)
{
    return id >= call->id && id <= call->id + call->span;
}

// The recorded call whose work the step does.
static inline const struct call *step_recorded_call(const struct step *step)
{
    return step->replaced.id ? &step->replaced : &step->call;
}

// contexts.c: which context is current on each thread, and which streams are being captured.
void contexts_enter(struct plan *plan, struct step *step);
void contexts_follow(struct plan *plan, const struct step *step, int result);
uint64_t contexts_current(const struct plan *plan);
const struct used_context *contexts_find(const struct plan *plan, int64_t id);
uint64_t contexts_use(struct plan *plan, int64_t id, int64_t call); // 0 if it was not made
void contexts_add_wait(const struct plan *plan, action_list *actions);
void contexts_end_captures(struct plan *plan, struct step *step);

// placement.c: where memory lies, and when a call needs twins.
struct placement *placement_at(const struct plan *plan, uint64_t address);
enum wait_target placement_wait_of(const struct plan *plan, const struct step *step);
void placement_reserve(struct plan *plan, struct step *step);
void placement_issue(struct plan *plan, struct step *step);
void placement_follow(struct plan *plan, struct step *step);

// host_memory.c: what the host wrote, read and waited for.
void host_memory_prepare(struct plan *plan, struct step *step);
void host_memory_await(struct plan *plan, struct step *step);
bool host_memory_is_awaited(const struct plan *plan, const struct step *step);
void host_memory_issue(struct plan *plan, struct step *step);
void host_memory_follow(struct plan *plan, struct step *step, int result);

// absent_devices.c: drops a step's call, or parts of its lists, if they are about such a device.
void absent_devices_leave_out(const struct plan *plan, struct step *step);

// snapshot.c: what memory held at the trace's cut.
void snapshot_restore(struct plan *plan, struct step *step, const struct cut *cut);
