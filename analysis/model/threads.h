// Where each thread stood when a trace ends: in a call, polling, or outside CUDA.
#pragma once

#include "analysis/model/order.h"
#include "analysis/model/work_groups.h"

enum thread_activity { THREAD_IN_CALL, THREAD_POLLING, THREAD_OUTSIDE };

// A copy of a live trace does not say when it was made, and the end of a process that the program
// started has no time.
enum age_bound { AGE_EXACT, AGE_AT_LEAST, AGE_AT_MOST };

struct thread_state {
    enum thread_activity activity;
    struct call call;  // an outermost one: in flight, the latest poll, or else the last
    struct call inner; // the driver call in it, or the same again
    int64_t age;       // since that call or the polling began, or else since the call returned
    enum age_bound bound;
    int64_t polls;
    bool has_ended;  // its process, as far as the trace tells
    bool is_cut_off; // recording stopped at an unknown time, and the thread went on
};

struct thread_states {
    VECTOR(struct thread_state) list; // by process, and then by thread
    int64_t time;                     // to which the ages count
};

// Of a process, or of all for 0. The caller frees the list.
struct thread_states threads_survey(struct trace *trace, int64_t process);

// For one outermost call that never returned.
struct thread_state thread_in_call(struct trace *trace, const struct call *call);

// Whether it has waited, in a call or by polling, for longer than a healthy program may be taken
// to. One that still runs gets more time than one that somebody has ended.
bool thread_is_stuck(const struct thread_state *state);

// What it waits for. WAIT_NONE if its call is not known to wait.
enum wait_target thread_wait_target(struct trace *trace, const struct thread_state *state);

// The unfinished work that it waits for, oldest first. Without a target, that is the work of its
// call's stream, or else of its context.
struct work_groups thread_pending_work(struct trace *trace, const struct thread_state *state);

// "12.3 s", "at least 2 min 5 s".
void thread_add_age(struct text *text, const struct thread_state *state);
