// What a trace holds, as its reader and its writer exchange it. Ids start at 1, and 0 means none.
#pragma once

#include <inttypes.h>

#include "base/digest.h"
#include "base/elements.h"
#include "base/shape.h"
#include "schema/api/api.h"
#include "schema/trace/collective.h"

enum { CONTEXT_UNKNOWN = -1 };

// Ids give the order in which a replay issues calls.
struct call {
    int64_t id;
    int64_t parent;
    int64_t span; // its nested calls have ids up to id + span
    int64_t process;
    int64_t thread;
    const struct api *api;
    int64_t arguments;
    int64_t stack;
    int64_t kernel;
    int64_t context; // the object that was current on entry, or CONTEXT_UNKNOWN if it was not live
    bool returned;
    int code;
    int64_t start; // nanoseconds since the recording began
    int64_t duration;
};

struct process {
    int64_t id;
    int64_t pid;
    int64_t parent_pid;
    const char *command;
    int driver_version;
    int cupti_version;
    int64_t calls; // outermost ones
};

// A process's place in a distributed job.
struct job_rank {
    int rank, size; // the size is 0 if that is not known
};

struct device {
    int64_t process;
    int ordinal;
    const char *name;
    uint64_t memory;
    const char *attributes; // JSON, keyed by CUdevice_attribute
    const char *uuid;       // as nvidia-smi writes it; if unknown, as the text of a frame is
};

// What `record --label` was given.
struct run_label {
    const char *key, *value;
};

struct thread {
    int64_t id;
    int64_t process;
    int64_t tid;
    const char *name;
    int64_t last_call;
};

// Unknown text is NULL in the writer and empty in the reader.
struct frame {
    const char *function;
    const char *path;
    int line;
    const char *module;
    uint64_t offset;
    const char *source; // the text of the line, for the user's own frames
};

// One life of an address range or a handle.
struct object {
    int64_t id;
    int64_t process;
    enum object_kind kind;
    uint64_t value;
    uint64_t size;
    const char *name;
    uint64_t symbol; // the host variable that stands for a global in the runtime API
    int64_t owner;   // the object that it was taken from, and ends with
    int64_t context;
    int64_t created;
    int64_t destroyed;
};

// One life of a part of an allocation, which a framework handed out.
struct block {
    int64_t id;
    int64_t process;
    int64_t allocation; // an object
    uint64_t address, size;
    int device;
    uint64_t stream;
    int64_t made_after, freed_after; // the latest calls at those moments
    int64_t made_at, freed_at;       // stacks
    const struct element_type *type; // NULL if the tensor is not known
    struct shape shape;
};

// What a framework was doing when it made a call.
struct operation {
    const char *name; // of its operator, or ""
    bool backward;    // the call's location is that of the forward operation
};

enum payload_role {
    PAYLOAD_UPLOAD,       // the source of a copy, its rows packed
    PAYLOAD_READBACK,     // the target of a copy; a hash alone
    PAYLOAD_MAPPED,       // host memory that a launch may read, when its stream got there
    PAYLOAD_MAPPED_AFTER, // the same after a graph with host nodes
    PAYLOAD_AT_CALL, // the start of a pinned source at the call, if it changed before the copy ran
    PAYLOAD_WRITTEN, // by the host before the call, in memory that the GPU reaches directly
    PAYLOAD_FLAG,    // the same in a word that a stream waits for
    // These three are pairs: the bytes before and after, each padded to a multiple of 8.
    PAYLOAD_CHANGED,           // by the host, or by the GPU
    PAYLOAD_CHANGED_IN_STREAM, // the same by the time that the call's stream got there
    PAYLOAD_REWRITTEN,         // pages that the host wrote, and perhaps the GPU too
    PAYLOAD_RESULT,            // what earlier work had written there; a hash alone
    PAYLOAD_IMAGE,             // a cubin, a fatbin or PTX
    PAYLOAD_WRAPPED,           // a fatbin that was passed inside the compiler's wrapper
    PAYLOAD_PRELINKED,         // a further fatbin that the wrapper lists
    PAYLOAD_ROLES,
};

static inline bool payload_is_pair(enum payload_role role)
{
    return role >= PAYLOAD_CHANGED && role <= PAYLOAD_REWRITTEN;
}

// Of memory that the GPU reaches directly. Any call may carry these, and they come before it.
static inline bool payload_is_change(enum payload_role role)
{
    return role >= PAYLOAD_WRITTEN && role <= PAYLOAD_RESULT;
}

static inline bool payload_is_compared(enum payload_role role)
{
    return role == PAYLOAD_READBACK || role == PAYLOAD_RESULT;
}

struct payload {
    int64_t call;
    enum payload_role role;
    uint64_t address;
    uint64_t size;
    struct digest digest;
};

// Where a process's trace starts in the middle of its run. Of the calls before, it keeps those that
// set up what the later ones find.
struct cut {
    int64_t process;
    int64_t before; // no call from this one on was dropped
    int64_t time;
    bool has_snapshot;
    int64_t calls;    // outermost ones that were dropped
    int64_t failures; // unhandled ones among them
};

// Some of what memory held at a snapshot.
struct piece {
    int64_t id;
    int64_t process;
    int64_t before;         // the first call after the snapshot
    int64_t object;         // memory, an array, or the module of a variable
    int64_t context;        // in which it can be reached
    uint64_t buffer;        // the start of its block or allocation
    uint64_t address, size; // in an array or a variable, the address counts from its start
    uint64_t width, height; // of an array, in bytes and rows
    const char *name;       // of a variable that the program never looked up, or ""
    struct digest digest;   // zeroed if all its bytes are
};

// A list of calls names a piece by this, so that a part of a trace can have a part of its snapshot.
static inline int64_t piece_key(const struct piece *piece)
{
    return -piece->id;
}

static inline bool piece_is_zeros(const struct piece *piece)
{
    return !piece->digest.low && !piece->digest.high;
}

// Its bytes are stored as those of an upload are.
static inline struct payload piece_payload(const struct piece *piece)
{
    return (struct payload){piece->before, PAYLOAD_UPLOAD, piece->address, piece->size,
                            piece->digest};
}

enum range_kind {
    RANGE_KIND_PUSHED,  // nested among those of its thread and domain
    RANGE_KIND_STARTED, // may overlap others, and end on another thread
    RANGE_KIND_MARK,
    RANGE_KINDS,
};

// An NVTX range. The default domain is "".
struct nvtx_range {
    int64_t id;
    int64_t process;
    int64_t tid;
    enum range_kind kind;
    const char *domain;
    const char *name;
    int64_t start;
    bool ended;
    int64_t duration;
};

// The `copies` view knows the directions by these numbers.
enum work_kind {
    WORK_KERNEL,
    WORK_HOST_TO_DEVICE,
    WORK_DEVICE_TO_HOST,
    WORK_DEVICE_TO_DEVICE,
    WORK_HOST_TO_HOST,
    WORK_MEMSET,
    WORK_KINDS,
};

// A kernel, copy or memset as it ran on the GPU.
struct gpu_work {
    int64_t id;
    int64_t process;
    int64_t call; // the outermost one that issued it
    enum work_kind kind;
    int64_t kernel;
    uint64_t bytes;
    int64_t device;
    int64_t stream; // CUPTI's number for it
    int64_t start;
    int64_t duration;
};

static inline enum work_kind work_kind_of_copy(bool from_host, bool to_host)
{
    if (from_host)
        return to_host ? WORK_HOST_TO_HOST : WORK_HOST_TO_DEVICE;
    return to_host ? WORK_DEVICE_TO_HOST : WORK_DEVICE_TO_DEVICE;
}

// The names of facts: what the tracer asked the driver at a call.
#define FACT_CAPTURED_INTO "captured into"
#define FACT_FILLED_IN "filled in"
#define FACT_SIZE "size"
#define FACT_HOST_VISIBLE "host visible"   // memory whose kind does not say so
#define FACT_WAITS_BOUNDED "waits bounded" // some of the work that it awaits had not finished
#define FACT_FREE_MEMORY "free memory"
#define FACT_GRANULARITY "granularity"
#define FACT_MAX_THREADS "max threads"
#define FACT_REGISTERS "registers"
#define FACT_STATIC_SHARED "static shared"
#define FACT_MAX_DYNAMIC_SHARED "max dynamic shared"
#define FACT_BLOCKS_PER_SM "blocks per multiprocessor"
#define FACT_CLUSTER_X "cluster x"
#define FACT_CLUSTER_Y "cluster y"
#define FACT_CLUSTER_Z "cluster z"
#define FACT_LARGE_CLUSTERS "large clusters"

// What a call's result depended on, and its arguments do not show.
#define FACT_FORKED_FROM "forked from"       // the pid of the process that had started CUDA
#define FACT_WRITABLE_BYTES "writable bytes" // at the start of a host range, if not all are
#define FACT_PROTECTION "protection"         // of the byte after those, as for mprotect()
#define FACT_PARAMETERS "parameters"         // of the kernel of a launch that never returned
#define FACT_BAD_PARAMETER "bad parameter"   // the first entry of kernelParams that is no address
#define FACT_BAD_ARGUMENT "bad argument"     // the same among the arguments of any such call

// The enum work_kind that the driver gave a copy which leaves its direction to the addresses.
#define FACT_DIRECTION "direction"

// Whether a failure that was not routine was handled. It is for the `failures` view alone.
#define FACT_HANDLED "handled"

// FACT_CAPTURED_INTO for NCCL's own work, which is no part of the graph that a replay builds.
#define FACT_NCCL_CAPTURED_INTO "nccl captured into"

// Of a call of NCCL's own, whose failure NCCL reported to the program.
#define FACT_PASSED_ON "passed on"

// Of an outermost call that never returned.
#define FACT_PROCESS_END "process end"
enum process_end {
    PROCESS_UNSEEN,  // recording stopped first
    PROCESS_EXITED,  // by exit(), or the thread alone ended
    PROCESS_STOPPED, // by a signal, _exit() or exec()
};

// A hash of a payload that is not stored, with its pointers to CUDA memory blanked. The name is a
// format, for the low word of the payload's digest.
#define FACT_POINTERLESS "without pointers: %016" PRIx64

const char *payload_role_name(enum payload_role role);
const char *range_kind_name(enum range_kind kind);
const char *work_kind_name(enum work_kind kind);

// Whether calls of this API are indexed. Those that loops repeat by the million are not.
bool api_is_landmark(const struct api *api);
