// Says where the ranks of a job parted. It opens the traces of the ranks that it quotes.
#pragma once

#include "analysis/model/limits.h"
#include "analysis/ranks/sides.h"

// A zeroed struct has nothing to say.
struct ranks_report {
    // Set if the job went wrong there. Otherwise a rank's own failure is the error, or none is.
    const char *kind;
    const struct rank *failed; // the rank with that failure, or NULL
    const struct rank *quoted; // the one whose call stands for the error
    int64_t quoted_call;
    VECTOR(const struct rank *) examples; // one of each side that it quotes
    struct text message;
    note_list details;
    const char *fix;
    uint64_t fingerprint;
    cJSON *calls; // that it quotes, the blamed first
    cJSON *json;
};

struct ranks_report ranks_report_make(const struct job_ranks *job);
void ranks_report_print(FILE *stream, const struct ranks_report *report);

// Changes the output of `explain --json`, which has no explanation yet if the report has a kind.
void ranks_report_add_json(const struct ranks_report *report, cJSON *result);
void ranks_report_free(struct ranks_report *report);
