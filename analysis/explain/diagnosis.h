// Says why a call failed, and which earlier calls led to it. Needs no GPU.
#pragma once

#include "analysis/model/failures.h"
#include "analysis/model/limits.h"
#include "analysis/model/work_groups.h"

enum { MOST_RELATED = 6 };

struct related {
    struct call call; // an outermost one
    const char *role; // reads as "<role> by call 11"
    int64_t origin;   // the call, nested or not, that has that role
    // A framework made or freed a block after the call, whose stack is replaced by that moment's.
    bool is_after;
};

// A fix as a replay can try it. A zeroed struct is none.
struct proposal {
    note_list edits;   // as given to --set
    int64_t left_out;  // an outermost call
    bool other_memory; // in place of one of the call's addresses
};

// What the trace holds against a launch that may have faulted, from the least to the most.
enum clue_weight {
    CLUE_NONE,
    CLUE_HINT, // healthy launches show it too
    CLUE_UNORDERED,
    CLUE_BAD_POINTER,
    CLUE_FREED_POINTER,
    CLUE_ASSERTION,
};

struct clue {
    enum clue_weight weight;
    char *text;   // as in "parameter 2 is null", or NULL
    int64_t node; // in a graph, the call that added the kernel concerned, or 0
    int64_t call; // another that has a part in it, or 0
    const char *role;
    int64_t buffer; // the memory object that it is about, or 0
    uint64_t address;
};

// The suspects of a fault that have one kernel and line.
struct suspect_group {
    struct work_group launches;
    struct call launch; // a driver call: the first with the best evidence, or else the last
    struct clue clue;
    size_t alike; // launches with evidence of that weight
};
typedef VECTOR(struct suspect_group) suspect_group_list;

// The role of a suspect among the related calls.
#define ROLE_OF_SUSPECT "suspect launched"

// A zeroed struct means that nothing failed.
struct diagnosis {
    struct call call; // an outermost one; a guilty launch carries its fault's code
    const char *kind; // the rule's id
    const char *rule; // what `kind` was before experiments changed it, or NULL
    struct text message;
    struct text fix;
    struct proposal proposal;
    const char *beyond_replay; // why no replay can show this failure, or NULL
    struct text driver;        // what the driver's log says
    note_list details;
    struct related related[MOST_RELATED];
    size_t related_count;
    bool is_hang;      // the call is one that a thread waited in, or its last poll
    int64_t caused_by; // an earlier failure that led to this one
    // The earliest launch that a fault may have come from, if there are several.
    int64_t first_suspect;
    suspect_group_list suspects; // all of those, the likeliest first
    int64_t likeliest;           // an outermost call, if the evidence singles one out
    char *assertion;             // the driver's line for the first thread that failed it, or NULL
    // The memory object that it is about, and the range that the call tried to reach; 0 if unknown.
    int64_t buffer;
    uint64_t access_address, access_size;

    // For a finding: its check, in how many launches it came, and the length of the message's first
    // sentence, which stands in place of an error.
    const char *check;
    uint64_t count;
    size_t heading;
    bool overwrites; // the range, which is not the call's own
};
typedef VECTOR(struct diagnosis) diagnosis_list;

// Explains one failed call, outermost or nested.
struct diagnosis diagnose_call(struct trace *trace, const struct call *call);

// The same with the rules switched off, which leaves what the trace shows about any call.
struct diagnosis diagnose_without_rules(struct trace *trace, const struct call *call);

// The same, for the rule's id alone.
const char *diagnose_kind(struct trace *trace, const struct call *call);

// For a launch that succeeded, and that the process's fault may have come from. If it is not the
// only suspect, the result has no kind, and its message says what speaks against the launch. For
// any other call it is zeroed.
struct diagnosis diagnose_suspect(struct trace *trace, const struct call *launch);

// Explains the failure that matters: the first unhandled one, or the last of those that it led
// to. A short wait in a live trace is none.
struct diagnosis diagnose_process(struct trace *trace, const struct failures *failures);

void proposal_free(struct proposal *proposal);
void diagnosis_free(struct diagnosis *diagnosis);
void diagnosis_list_free(diagnosis_list *list);
int64_t diagnosis_last_call(const struct diagnosis *diagnosis); // of those that it mentions
bool diagnosis_mentions(const struct diagnosis *diagnosis, int64_t id);
void diagnosis_relate(struct diagnosis *diagnosis, struct trace *trace, int64_t call,
                      const char *role);
void diagnosis_add_detail(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);

// Adds a detail if the trail leads, or may lead, to before the trace's cut.
void diagnosis_note_cut(struct diagnosis *diagnosis, struct trace *trace);
