// What a plan is made of. Addresses, handles and ordinals are the recorded ones.
#pragma once

#include "schema/api/ordinals.h"
#include "schema/api/transfer.h"
#include "schema/trace/trace.h"

// The driver maps and unmaps memory in pages of this size.
#define PAGE_BYTES ((uint64_t)2 << 20)

enum action_kind {
    ACTION_REFUSE,      // the call cannot be replayed, for `reason`
    ACTION_ISSUE,       // the step's call
    ACTION_TRY,         // the same on the step's twins
    ACTION_LOAD,        // in its place, its image from the trace, with the step's options
    ACTION_LOAD_ABSENT, // in its place, a file that does not exist
    ACTION_COPY_SYMBOL, // the runtime has checked it on a symbol of its own; copy with the real one

    ACTION_SET_CONTEXT, // make `handle` current
    ACTION_SYNCHRONIZE, // the current context. Only a fault counts as a failure
    ACTION_WAIT_FOR_STREAM,
    ACTION_END_CAPTURE,   // of the stream `handle`, which the program never ended
    ACTION_MARK,          // note when the stream `handle` has come past the call `marked`
    ACTION_WAIT_FOR_MARK, // wait for that

    ACTION_RESERVE, // the addresses of `region`
    ACTION_MAP,     // put memory of `device`, or of the host, behind the pages of `region`
    ACTION_UNMAP,
    ACTION_PLACE, // `object` lies at its recorded address
    ACTION_ADOPT, // `object` lies where the call has put it

    ACTION_USE_PAGEABLE, // `region` is pageable memory, which must exist
    ACTION_PROTECT,      // give the pages of such a `region` their `protection`
    ACTION_CLEAR,        // fill pageable memory with zeros
    ACTION_LACK_DATA,    // an edit makes the call read more than was recorded
    ACTION_DISCARD,      // what pageable memory holds is no longer needed
    ACTION_WRITE,        // put `payload` into `region`, of `object` or else pageable. A pair
                         // changes only the words of 4 bytes that still hold its first half
    ACTION_WITHDRAW,     // the stream's graph has run, and its host nodes need one write less
    ACTION_COMPARE,      // `region` should hold what `payload` is the hash of
    ACTION_RESTORE,      // put `piece` back, into `object` if it is of memory
};

// When host memory is read or written.
enum timing {
    TIMING_NOW,
    TIMING_IN_STREAM,     // when the stream `handle` gets there, so that nothing else waits
    TIMING_IN_HOST_NODES, // whenever a host node runs, of the graph that is launched next on it
    TIMING_NEVER,         // the host cannot use that memory in this replay
};

struct action {
    enum action_kind kind;
    uint64_t handle;
    const struct object *object;
    struct region region;
    struct payload payload;
    const struct piece *piece;
    enum timing timing;
    int device;
    uint64_t host_users; // for pages of the host, the devices that may use them; otherwise 0
    int protection;      // as for mprotect()
    int64_t marked;
    bool bounded; // the work may be waiting for what follows, so the wait ends after a second
    bool is_last; // no later action needs the mark
    const char *reason;
};
typedef VECTOR(struct action) action_list;

// Mapped pages lack the bounds of an allocation, so they would hide the very errors to reproduce. A
// twin is a real allocation of the same kind and state, which stands in for one during a call.
struct twin {
    const struct object *object;
    uint64_t context; // to make it in
    int device;
    bool live;
    bool mapped; // of a reservation: one page is enough for the driver to refuse to free it
};

// An option of the JIT compiler that shapes the code.
struct jit_option {
    const char *name;
    uint64_t option, value;
};

// One call on one thread. Its id is 0 in a step that restores a snapshot, or ends a thread or the
// replay.
struct step {
    int64_t thread;
    int64_t now; // the id at which addresses and handles are looked up
    struct call call;
    struct call outer; // the outermost call that it is part of
    bool begins;       // the first step of `outer`
    bool ends_thread;
    bool issued; // otherwise nested calls do its work, or it has none. Clear it to drop the call

    const cJSON *arguments;
    bool edited;
    // For a call through the runtime: the nested call that it is issued in place of, if any.
    struct call replaced;
    const cJSON *replaced_arguments;
    payload_list payloads;

    // An observer may split a graph's launch. The step then stands for one node, or for the nodes
    // up to it, and is performed `again` for the next.
    struct {
        int number; // from 1, or 0
        void *handle;
        int64_t call; // that set it
    } node;
    bool again;

    // plan_issue() sets these.
    bool plain_launch; // it needs no other action, and has no roles
    struct roles roles;
    uint64_t context; // the current one
    size_t offers;    // writes for host nodes
    VECTOR(struct twin) twins;
    VECTOR(struct jit_option) options;

    action_list actions; // of the latest phase
    cJSON *copy;         // of the arguments, if step_edit() has made one
};

// Returns the step's arguments to change, before plan_issue().
cJSON *step_edit(struct step *step);

// The stream that the step's call works on, after plan_issue().
uint64_t step_stream(const struct step *step);
