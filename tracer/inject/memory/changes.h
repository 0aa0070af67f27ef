// Finds the words in which memory differs from a copy of it, sends them as payloads, and brings the
// copy up to date. Callers take turns.
#pragma once

#include "tracer/inject/payloads.h"

enum { BATCH_PAGES = 16 }; // the most that is read at once

enum moment {
    BEFORE_WORK,
    AFTER_WAIT,
    BEFORE_FREE,
    BEFORE_CALLBACK, // this one and those below come in a host function
    AFTER_CALLBACK,
    AFTER_HOST_NODES,
};

// Of the work that may write the range.
enum activity {
    SETTLED,  // the shadow has taken in all that it wrote
    FINISHED, // since the last wait
    RUNNING,
};

struct extent {
    uint64_t start, end;
};

struct look {
    struct traced_thread *thread;
    enum moment moment;
    enum activity activity;
    bool may_have_lost_pages; // to the GPU, after the host wrote them
    const uint64_t *tokens;   // of the calls that get the changes, each of them all; or none
    size_t token_count;
    const struct extent *targets; // of copies, which are left out
    size_t target_count;

    // It is shown each word that may be a pointer, and says whether a replay may have another
    // there.
    bool (*note_pointer)(uint64_t word, void *data);
    void *data;

    size_t sent; // payloads
};

enum treatment {
    AS_WRITTEN, // these five become the payloads of their names
    AS_WRITTEN_BY_NODES,
    AS_CHANGED,
    AS_CHANGED_IN_STREAM,
    AS_REWRITTEN,
    AS_CHANGED_OR_RESULT, // only a replay can tell which
    AS_RESULT,
    AS_LATER_RESULT, // it is sent when its page is next taken as a result
    AS_KNOWN,        // a replay makes the same change by itself
};

struct copy {
    struct extent range;
    char *bytes;
    struct owed *owed; // by page
};

bool copy_create(struct copy *copy, struct extent range);
void copy_free(struct copy *copy);
void copy_send_whole(struct copy *copy, struct look *look);

// A struct with the first two fields set is a new one.
struct changes {
    struct copy *copy;
    struct look *look;
    struct extent batch;
    enum payload_role role; // of the run
    struct extent run;      // of changed words that is not yet sent
    size_t run_count;
};

// Reads the next batch, and says whether it differs.
bool changes_read(struct changes *changes, struct extent batch);
void changes_take(struct changes *changes, enum treatment treatment);
void changes_flush(struct changes *changes);
