// What the injected library and the collector share. Both come from one build.
//
// A traced process makes a channel in shared memory and passes it over a socket. Each of its
// threads takes a ring in the channel and appends records. One counter stamps the records of all
// rings, and the collector reads them in that order.
//
// The program may overwrite any of this, so a flag is a byte: a bool must hold 0 or 1.
#pragma once

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/numbers.h"
#include "schema/trace/contents.h"
#include "tracer/pointers.h"

#define ENV_COLLECTOR "CUTRACE_COLLECTOR" // the name of its sockets
#define ENV_CUPTI "CUTRACE_CUPTI"
#define ENV_ALL_CALLS "CUTRACE_ALL_CALLS"
#define ENV_NO_DATA "CUTRACE_NO_DATA"
#define ENV_GPU_TIMES "CUTRACE_GPU_TIMES"
#define ENV_WINDOW "CUTRACE_WINDOW"
#define ENV_COLLECTIVES "CUTRACE_COLLECTIVES"
#define CHANNEL_NAME "cutrace-channel"

enum {
    MOST_RINGS = 4096,
    MOST_AREAS = 1024,
    MARKS = 1 << 18,
    MOST_NESTING = 8,
    LARGEST_RECORD = CHUNK_SIZE + 256,
    UNKNOWN_API = 0xffff,
};

// Processors fetch cache lines in pairs, so each counter has two to itself.
struct ring_control {
    _Alignas(128) atomic_uint_least64_t head; // bytes written
    _Alignas(128) atomic_uint_least64_t tail; // bytes read
};

struct channel {
    uint64_t build;
    atomic_uint ring_count;
    atomic_uchar closed;           // the collector reads no more
    atomic_uchar lost;             // a thread could get no ring
    atomic_uchar exited;           // the process has called exit()
    atomic_uchar detached;         // CUPTI has stopped reporting calls
    atomic_uchar wants_snapshot;   // cleared by the thread that takes it
    atomic_uchar refuses_snapshot; // the one that is being taken
    _Alignas(128) atomic_uint_least64_t stamp;
    struct ring_control rings[MOST_RINGS];
    struct pointers pointers;
};

// Areas are further shared files, which the GPU writes. The first holds these.
struct marks {
    atomic_uint_least32_t words[MARKS];
};

static inline atomic_uint_least32_t *mark_of(struct marks *marks, uint64_t token)
{
    return &marks->words[token % MARKS];
}

// A later token that has taken the same word counts too.
static inline bool mark_is_set(struct marks *marks, uint64_t token)
{
    return (int32_t)(*mark_of(marks, token) - (uint32_t)token) >= 0;
}

// The others start with this, and hold the data of copies.
struct staging {
    atomic_uint_least64_t released; // slots that are no longer needed
};

enum record_type {
    RECORD_PROCESS,
    RECORD_JOB,
    RECORD_DEVICE,
    RECORD_WARNING,
    RECORD_PROBLEM, // why nothing of this process can be recorded
    RECORD_FIRST_RESULT,
    RECORD_THREAD,
    RECORD_MODULE,
    RECORD_STACK,
    RECORD_KERNEL,
    RECORD_RANGE,
    RECORD_WORK,
    RECORD_BLOCK,
    RECORD_AREA, // the next file on the socket is one
    RECORD_COLLECTIVE,
    RECORD_COLLECTIVE_END,
    RECORD_ENTER,
    RECORD_EXIT,
    // These belong to the innermost open call of their thread.
    RECORD_LOG,
    RECORD_FACT,
    RECORD_CONTEXT_END,
    RECORD_CORRELATION,
    RECORD_TOKEN,
    RECORD_AWAITED,
    // These do too, unless they carry the token of an earlier call.
    RECORD_STAGED,
    RECORD_CHUNK,
    RECORD_PAYLOAD,
    RECORD_REACHED,
    // The collector answers the first with a file of struct snapshot_part, on the socket. An
    // attempt that fails early sends only the last.
    RECORD_SNAPSHOT_BEGIN,
    RECORD_SNAPSHOT_CHUNK,
    RECORD_SNAPSHOT_PIECE,
    RECORD_SNAPSHOT_END,
};

// Followed by one of the structs below, and then by its tail. Records start at multiples of 8.
struct record {
    uint32_t size; // with this header, without padding
    uint32_t type;
    uint64_t stamp;
};

// For the small records. THREAD: the tid, and its name. FACT: the
// value, and its name. JOB, LOG, WARNING and PROBLEM: text alone. CONTEXT_END: the handle. TOKEN,
// AWAITED and REACHED: a token. CORRELATION: CUPTI's number for the call. FIRST_RESULT: the code of
// the process's first cuInit, which was sent as a success. SNAPSHOT_BEGIN: the time.
struct record_note {
    uint64_t number;
};

struct record_process {
    int64_t parent_pid;
    int32_t driver_version, cupti_version;
    struct job_rank place; // as its launcher tells
}; // the command's words, each ending in a null

struct record_device {
    uint64_t memory;
    int32_t ordinal;
    char name[100];
    uint8_t uuid[16]; // zeros if the driver gave none
}; // an int32_t for each enumerator of api_device_attributes, INT32_MIN if the driver lacks it

struct record_module {
    uint64_t bias, start, end;
}; // the path

struct record_stack {
    uint64_t key;
    uint64_t forward; // in a backward pass, the key of the forward operation's stack
    uint32_t native_count, python_count;
}; // return addresses; then for each Python frame an int32_t line, its file and its function

struct record_kernel {
    uint64_t key;
    uint64_t handle;
    uint64_t module;          // of a CUfunction, or 0
    uint64_t parameter_count; // or UINT64_MAX
}; // the symbol

enum range_action { RANGE_PUSH, RANGE_POP, RANGE_START, RANGE_END, RANGE_MARK };

struct record_range {
    int64_t time;
    uint64_t id;
    int32_t tid;
    uint32_t action;
}; // the domain and the name, each ending in a null

struct record_work {
    int64_t start, end;
    uint64_t bytes;
    uint32_t correlation, device, stream, kind;
}; // a kernel's symbol

struct record_block {
    uint64_t address, size, stream, stack;
    int8_t device;
    int8_t type; // a c10::ScalarType, or -1
    uint8_t rank, channels_last, freed;
}; // an int64_t for each size, and then perhaps for each stride

struct record_enter {
    int64_t time;
    uint64_t stack, kernel, context;
    uint32_t api; // an index into api_table
    uint16_t domain;
    uint16_t is_nccls;
}; // the parameter struct and the segments of exchanged fields; for UNKNOWN_API, the name

struct record_exit {
    int64_t time;
    int64_t code;
}; // segments

// A segment is a uint32_t length and that many bytes. There is one for each pointer that is not
// null, in the order of a walk over the call's type. A kernel's parameters are a segment with their
// count, and one for each.
#define SEGMENT_UNREAD UINT32_MAX

struct record_chunk {
    struct digest hash;
}; // the bytes, unless this ring has sent them before

// Ends the chunks that came since the last one.
struct record_payload {
    uint64_t token;
    struct payload payload;
    uint64_t pointerless; // for FACT_POINTERLESS, or 0
};

// A payload that lies in an area once the token's mark is set. The start of an upload's source, as
// it was at the call, follows it there.
struct record_staged {
    uint64_t token;
    uint64_t address, size;
    uint64_t offset, at_call_size;
    uint32_t area;
    uint16_t role;
    uint8_t stored;
    uint8_t is_delivery; // of a collective
};

// Its token's mark tells when it has finished.
struct record_collective {
    struct collective collective; // `start` is by the clock
    uint64_t token;
    uint64_t stack, context;
    uint64_t graph;     // that it is captured into, or 0
    uint64_t handle;    // of its communicator, or 0 if it makes one
    uint64_t name;      // for one that it makes: a hash of the unique id, or of the split
    int32_t rank, size; // in its communicator
    uint8_t is_shrink;  // a split that only some ranks take part in
};

// What no mark can tell.
struct record_collective_end {
    uint64_t token;
    uint32_t state;
    int32_t result;
    uint64_t handle;    // of the communicator that it made, or 0
    int32_t rank, size; // in that
};

// Ends the chunks that came since the last one, each with its bytes.
struct record_piece {
    uint64_t part; // its index
    uint64_t offset, size, width, height;
    struct digest digest;
};

enum snapshot_result {
    SNAPSHOT_WHOLE,
    SNAPSHOT_REFUSED, // by the collector
    SNAPSHOT_BUSY,
    SNAPSHOT_FAULTED,
    SNAPSHOT_OLD_DRIVER,
    SNAPSHOT_BROKEN,
    SNAPSHOT_RESULTS,
};

struct record_snapshot {
    int64_t start, end; // of the time that the program was held
    uint32_t result;
    uint32_t lacks_part;
};

// The id that a scheduler or a launcher gave this process's job, or NULL.
const char *environment_job_id(void);

uint64_t channel_build(void);
uint64_t ring_capacity(unsigned index);
bool file_grow(int file, uint64_t size);
bool ring_grow_file(int file, unsigned index);

// Maps a ring twice in a row, so that no record has to wrap. Returns NULL on failure.
char *ring_map(int file, unsigned index);
void ring_unmap(char *data, unsigned index);

enum socket_kind { SOCKET_ABSTRACT, SOCKET_FILE, SOCKET_KINDS };
socklen_t socket_address(struct sockaddr_un *address, const char *name, enum socket_kind kind);
bool socket_send_file(int socket, int file);
int socket_receive_file(int socket); // or -1
