// The state of a worker, which its files and its observers share. One thread at a time has the
// turn, and only that one uses it.
#pragma once

#include "analysis/model/plan/plan.h"
#include "base/driver.h"
#include "replay/job.h"
#include "replay/worker/addresses.h"
#include "replay/worker/encode.h"

// What a replay had in the place of a recorded result.
struct found_result {
    struct payload payload;
    struct digest digest;
};

struct worker {
    struct trace *trace;
    struct job job;
    struct edits edits;
    struct exchange exchange;
    struct plan *plan;
    VECTOR(struct observation) observations;
    struct addresses addresses;
    struct device_map devices;
    bool faulted;

    // For an observer that tries calls: a value among the arguments that stands for an object of
    // its own, and whether the worker ends once a call is accepted, so that nothing may wait for
    // it.
    struct {
        uint64_t recorded, actual;
    } substitute;
    bool ends_on_success;

    // issue.c
    struct encoder encoder;
    void *parameters;     // of the latest call
    struct map functions; // by API
    struct map launches;  // parameter structs in the encoder, by arguments and API

    // twins.c
    bool twin_is_one_page; // the latest, as there was no room for all of it

    // host_memory.c
    VECTOR(struct delivery *) offers; // to the host nodes of the current launch
    struct map marks;                 // a call to an event just after it
    bool takes_results;               // an observer empties the list below
    VECTOR(struct found_result) results;
    int64_t unchecked; // results out of the host's reach, or overwritten before they were read
    bool data_missing; // so readbacks prove nothing

    // runtime.c
    void *runtime;
    struct map symbols; // a global to its host stand-in
};

static inline CUstream worker_stream(const struct worker *worker, uint64_t recorded)
{
    return (CUstream)handles_translate(&worker->addresses, OBJECT_STREAM, recorded);
}

// Ends the process, once the observers have finished.
_Noreturn void worker_end(struct worker *worker, enum ending ending);

// The same, and reports that the current call cannot be replayed.
_Noreturn void worker_refuse(struct worker *worker, const char *format, ...) PRINTF_LIKE(2);

// Reports that an outermost call failed. A fault also stops the plan.
void worker_note_failure(struct worker *worker, int64_t call, int code);

// Holds a call's result against the recording, and stops the plan if later calls make no sense.
void worker_judge(struct worker *worker, const struct step *step, int result);

// At least how much more memory the GPU would need for an allocation that has failed.
uint64_t worker_mebibytes_lacking(uint64_t size);
