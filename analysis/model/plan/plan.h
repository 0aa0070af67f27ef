// The plan of a replay: every decision that a trace alone settles, as a stream of actions. The
// worker carries it out, and the C export prints it. It needs no GPU.
//
// Each step has three phases, and each phase replaces the step's list of actions:
//
//     while ((step = plan_next(plan))) {       // get ready: wait, switch context
//         if (step->issued) {
//             plan_issue(plan, step);          // write host memory, make the call
//             plan_follow(plan, step, result); // map, unmap, compare
//         }
//     }
//
// The actions of a phase end at the first that fails. plan_issue() changes nothing in the plan, so
// a call can be tried with other arguments until plan_follow() is told a result.
#pragma once

#include "analysis/model/edits.h"
#include "analysis/model/memory.h"
#include "analysis/model/plan/action.h"

struct plan_options {
    int64_t process;
    int64_t until;             // the last outermost call, or 0 for all
    const id_list *selection;  // sorted ids of the only calls and pieces to replay, or NULL
    const struct edits *edits; // or NULL
    bool keep_addresses;       // map memory where it was, and do not allocate it
    uint64_t absent_devices;   // the set of unused ones that have no place in the replay
    // Gives the process's calls in order, for a user that reads ahead. NULL to read the trace.
    bool (*read)(void *source, struct call *call);
    void *source;
};

struct plan;

struct plan *plan_begin(struct trace *trace, struct plan_options options);
void plan_end(struct plan *plan);

// Returns NULL at the end. The step lasts until the next one.
struct step *plan_next(struct plan *plan);
void plan_issue(struct plan *plan, struct step *step);
void plan_follow(struct plan *plan, struct step *step, int result);

// Leaves out all further calls. What remains is to end open captures, and to wait for the GPU.
void plan_stop(struct plan *plan);

// The actions that wait for all contexts, on the current step's thread. The caller frees them.
action_list plan_wait_for_gpu(struct plan *plan);
bool plan_is_capturing(const struct plan *plan);

const struct memory *plan_memory(const struct plan *plan);

// The memory that an address among the current step's arguments lies in, live or freed. NULL for
// pageable memory, registered or not.
const struct object *plan_object_at(const struct plan *plan, uint64_t address);
