// What a search and a worker exchange: a job, and its outcome.
//
// The worker keeps its progress in shared memory, and appends each finding to a file as it makes
// it. So both survive a crash.
#pragma once

#include "schema/api/ordinals.h"
#include "schema/trace/trace.h"

// Asks for an observer. What the numbers and the settings mean is up to that.
struct request {
    const char *observer;
    int64_t call;
    int64_t count;
    cJSON *settings; // or NULL
};

// Whether a list among the settings holds a call.
bool request_lists(const cJSON *list, int64_t call);

struct job {
    int64_t process;
    int64_t until;            // the last outermost call, or 0 for all
    const id_list *selection; // sorted ids of the only calls and pieces to replay, or NULL
    string_list edits;        // as given to --set
    string_list replacements; // as given to --replace-kernel
    const struct request *requests;
    size_t request_count;
    bool quiet;         // keep the worker's output in the outcome
    int64_t time_limit; // nanoseconds
    const char *note;   // for a line of progress, or NULL
    // Or NULL. Is called every few seconds, and makes the time limit one for each call.
    void (*show_progress)(const struct job *job, int64_t call);
};

static inline bool job_is_changed(const struct job *job)
{
    return job->edits.count || job->replacements.count;
}

enum ending {
    ENDING_CRASHED, // until the worker says otherwise
    ENDING_FINISHED,
    ENDING_TIMED_OUT,
    ENDING_UNSUPPORTED,
    ENDING_ADDRESSES_TAKEN,
};

// Calls that returned another code than in the recording.
struct differences {
    int64_t count;
    int64_t call; // the first, as an outermost one, and its two codes
    int recorded, replayed;
};

struct progress {
    enum ending ending;
    int64_t current; // the outermost call that was replayed last
    int64_t calls;

    struct differences results;
    struct differences answers; // of queries, which another machine may answer otherwise
    int64_t lacking_upload;     // the first outermost call that got zeros for data, or 0

    int64_t moved_objects;  // those that lay elsewhere, and were patched in parameters or uploads
    uint64_t moved_devices; // the set of used ones that have another ordinal here
    int device_here[MOST_DEVICES]; // those ordinals, by the recorded ones
    struct {
        int recorded;
        char name[128];
    } other_gpu; // the first used device whose place another model took, and that model
    int driver_version;
    bool is_other_gpu, is_other_driver; // than in the recording
    int reserve_result;                 // of the latest attempt to reserve the recorded addresses
};

// A finding is a JSON object whose "from" names its observer, or is one of these two.
#define FROM_FAILURE "failure" // with the outermost `call`, and the driver's or runtime's `code`
#define FROM_REFUSAL "refusal" // with the `reason` why the current call cannot be replayed

// One end of the exchange. The files are in memory, and are inherited by the worker.
struct exchange {
    int file; // the progress, then the job
    int findings;
    struct progress *progress;
};

struct exchange exchange_create(const struct job *job);

// For the worker. The job lasts as long as the process.
struct exchange exchange_join(int file, struct job *job);

// Deletes the finding. Any thread may send one.
void exchange_send(const struct exchange *exchange, const char *from, cJSON *finding);

// Returns the findings, for the caller to delete, and ends the exchange.
cJSON *exchange_finish(struct exchange *exchange, struct progress *progress);

// A whole file from an offset on, and a null. The caller frees it.
char *exchange_read_file(int file, size_t offset);
