// Reads a trace. A file that is missing, foreign, newer or damaged ends the command with
// STATUS_BAD_INPUT. Returned pointers belong to the trace unless a comment says otherwise, and
// lists belong to the caller. One thread at a time may use a trace.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "schema/api/value.h"
#include "schema/trace/contents.h"

struct trace;
struct cursor;

typedef VECTOR(struct call) call_list;
typedef VECTOR(struct object) object_list;
typedef VECTOR(struct payload) payload_list;
typedef VECTOR(struct piece) piece_list;
typedef VECTOR(struct process) process_list;
typedef VECTOR(struct device) device_list;
typedef VECTOR(struct run_label) run_label_list;
typedef VECTOR(const struct frame *) frame_list;
typedef VECTOR(const char *) string_list;

struct trace *trace_open(const char *path);
void trace_close(struct trace *trace);
const char *trace_path(const struct trace *trace);

// A side file that is not there, and may have held the end of the trace. Mostly NULL.
const char *trace_missing_file(const struct trace *trace);

// Whether it is being recorded, or is a copy of such a trace, or its machine stopped.
bool trace_is_live(const struct trace *trace);

// Whether its recorder finished it, complete or not.
bool trace_is_over(struct trace *trace);

// If its recorder still runs, when it was opened: in nanoseconds since the recording began, by this
// machine's clock. Otherwise 0.
int64_t trace_opening_time(const struct trace *trace);

// Lets an analysis keep what it has worked out. The first call for a kind of cache gives zeroed
// memory, and closing the trace passes that to `release` and frees it.
struct cache_kind {
    size_t size;
    void (*release)(void *cache);
};
void *trace_cache(struct trace *trace, const struct cache_kind *kind);

// The trace as a whole

// The keys are listed in docs/trace-format.md. A missing one gives "" or 0.
const char *trace_text(struct trace *trace, const char *key);
int64_t trace_number(struct trace *trace, const char *key);

const process_list *trace_processes(struct trace *trace);
const device_list *trace_devices(struct trace *trace);
const struct thread *trace_thread(struct trace *trace, int64_t id); // never NULL
id_list trace_threads(struct trace *trace, int64_t process);        // of all for 0, by process
string_list trace_warnings(struct trace *trace);
run_label_list trace_labels(struct trace *trace); // by key

struct trace_totals {
    int64_t calls; // outermost ones
    int64_t all_calls;
    int64_t last_call;
    int64_t threads;
    int64_t kernels;
    int64_t stored_bytes; // of payloads, before compression
};
struct trace_totals trace_totals(struct trace *trace);

// Two of those, without the time that the others take.
int64_t trace_last_call(struct trace *trace);
int64_t trace_thread_count(struct trace *trace);

// Calls

// Zero means any. `names` holds shell patterns, separated by spaces.
struct call_filter {
    int64_t process;
    int64_t thread;
    int64_t first, last;
    unsigned kinds;   // a mask of KIND_BIT()
    unsigned effects; // likewise
    int64_t ended_after;
    const char *names;
    const char *kernels; // one shell pattern
    const id_list *kernel_ids;
    bool outermost;
    bool driver;
    bool failed; // or still in flight
    bool unsupported;
    bool backward;
};

bool api_is_named(const char *patterns, const struct api *api); // as `names` above

bool trace_call(struct trace *trace, int64_t id, struct call *call);
struct cursor *trace_select(struct trace *trace, struct call_filter filter);
bool cursor_next(struct cursor *cursor, struct call *call);
void cursor_close(struct cursor *cursor);

// The first call that passes the filter.
bool trace_find(struct trace *trace, struct call_filter filter, struct call *call);

struct call trace_outermost(struct trace *trace, const struct call *call);
int64_t trace_outermost_id(struct trace *trace, int64_t id); // the same id if there is no such call
call_list trace_nested(struct trace *trace, const struct call *call);

// An object, never NULL. It stays valid until trace_trim(), which a loop over many calls runs
// between them to bound its memory.
const cJSON *trace_arguments(struct trace *trace, const struct call *call);
void trace_roles(struct trace *trace, const struct call *call, struct roles *roles);
uint64_t trace_role(struct trace *trace, const struct call *call, enum role role); // or 0
void trace_trim(struct trace *trace);

const char *trace_kernel_name(struct trace *trace, int64_t kernel); // demangled, or ""
const char *trace_kernel_symbol(struct trace *trace, int64_t kernel);
id_list trace_kernels(struct trace *trace);
string_list trace_kernel_symbols(struct trace *trace);
bool trace_has_kernel(struct trace *trace, const char *pattern);
const struct frame *trace_location(struct trace *trace, const struct call *call); // or NULL
const struct frame *trace_stack_location(struct trace *trace, int64_t stack);     // likewise
struct operation trace_operation(struct trace *trace, const struct call *call);
frame_list trace_stack(struct trace *trace, const struct call *call);
bool trace_fact(struct trace *trace, int64_t call, const char *name, uint64_t *value);
id_list trace_calls_with_fact(struct trace *trace, const char *name, uint64_t value, int64_t first,
                              int64_t last);
string_list trace_logs(struct trace *trace, int64_t call);

// The next call after `after` that the program made only once earlier work was over, which no call
// shows, or 0.
int64_t trace_next_wait(struct trace *trace, int64_t after);
struct map trace_awaited(struct trace *trace); // each such work's call to the last that follows it
id_list trace_waits(struct trace *trace, int64_t before);
bool trace_host_call_ran(struct trace *trace, int64_t host_call, int64_t by);

// Objects. These look at what had been created before the call `at`.

bool trace_object(struct trace *trace, int64_t id, struct object *object);

// The objects of a process, in the order of their creation: all (of any process, for 0), its
// address ranges, or those of one kind.
struct cursor *trace_select_objects(struct trace *trace, int64_t process);
struct cursor *trace_select_memory(struct trace *trace, int64_t process);
struct cursor *trace_select_kind(struct trace *trace, int64_t process, enum object_kind kind);
bool cursor_next_object(struct cursor *cursor, struct object *object);

// The module that a function or a global was taken from, however indirectly.
struct object trace_root_owner(struct trace *trace, struct object object);

// The latest object with that handle, live or not.
bool trace_handle(struct trace *trace, const struct call *at, enum object_kind kind, uint64_t value,
                  struct object *object);

// The memory that a call made at an address. analysis/model/memory.h answers all other questions.
bool trace_memory_made(struct trace *trace, const struct call *call, uint64_t address,
                       struct object *object);

// The global that a host variable stands for. Calls nested in `at` count too.
bool trace_symbol(struct trace *trace, const struct call *at, uint64_t symbol,
                  struct object *object);

bool object_is_live(const struct object *object, int64_t call);
bool object_holds(const struct object *object, uint64_t address);

// Blocks

bool trace_block(struct trace *trace, int64_t id, struct block *block);

// The lives of a process's blocks, as objects of no kind, in the order of their making.
object_list trace_blocks(struct trace *trace, int64_t process);

// The blocks that are live before a call, by address, and the allocations that have had any.
typedef VECTOR(struct block) block_list;
block_list trace_live_blocks(struct trace *trace, int64_t process, int64_t before,
                             struct map *divided);

// The timeline of a process, or of all for 0

// When the recording ended, or else its last call. Always above 0.
int64_t trace_end_time(struct trace *trace);

// A range's text lasts until the cursor's next step.
struct cursor *trace_select_ranges(struct trace *trace, int64_t process);
bool cursor_next_range(struct cursor *cursor, struct nvtx_range *range);

// Stream by stream, and in each by time.
struct cursor *trace_select_work(struct trace *trace, int64_t process);
bool cursor_next_work(struct cursor *cursor, struct gpu_work *work);

struct memory_change {
    int64_t time;
    int64_t call; // an outermost one
    int64_t process;
    bool allocated;
    enum object_kind kind;
    uint64_t size;
};
struct cursor *trace_select_memory_changes(struct trace *trace, int64_t process);
bool cursor_next_memory_change(struct cursor *cursor, struct memory_change *change);

// Payloads

// All but the one of PAYLOAD_AT_CALL, which only timing makes, and which no replay uses.
payload_list trace_payloads(struct trace *trace, int64_t call);

// The first with that role.
bool trace_payload(struct trace *trace, int64_t call, enum payload_role role,
                   struct payload *payload);

// The next call after `after` that has a payload, or 0.
int64_t trace_next_payload(struct trace *trace, int64_t after);

// Copies up to `size` bytes from `offset`, and returns how many the trace has.
size_t trace_read_payload(struct trace *trace, const struct payload *payload, uint64_t offset,
                          void *bytes, size_t size);

// Whether any call has a payload with that digest, stored or not.
bool trace_has_digest(struct trace *trace, struct digest digest);

// How many of a payload's bytes the trace has.
uint64_t trace_stored_size(struct trace *trace, const struct payload *payload);

// Snapshots

// NULL if the trace has the process from its start.
const struct cut *trace_cut(struct trace *trace, int64_t process);

// Those of the cut's snapshot, by object and address.
const piece_list *trace_pieces(struct trace *trace, int64_t process);

// Ranks

typedef VECTOR(struct communicator) communicator_list;
const communicator_list *trace_communicators(struct trace *trace); // in the order of their making

// By its largest communicator, unless its launcher tells of a larger job.
struct job_rank trace_rank(struct trace *trace, int64_t process);
enum process_end trace_process_end(struct trace *trace, int64_t process);

// Of a process, or of all for 0, in the order of their calls.
struct cursor *trace_select_collectives(struct trace *trace, int64_t process);
bool cursor_next_collective(struct cursor *cursor, struct collective *collective);

bool trace_collective(struct trace *trace, int64_t call, struct collective *collective);
const struct communicator *trace_communicator(struct trace *trace,
                                              const struct collective *collective); // never NULL

// New traces

// Writes one with the given calls and pieces alone. A call whose parent is not among them becomes
// an outermost one. Readbacks lose their hashes, as what wrote them may be gone. Returns NULL, or
// the reason for failing, which the caller frees.
char *trace_write_subset(struct trace *trace, const id_list *calls, const char *path);

// Writes one that starts at a cut: the `kept` calls before it, the pieces that are added, and the
// process's calls up to `last`, or to the end for 0. The last function returns what the one above
// does.
struct trimmed;
struct trimmed *trimmed_begin(struct trace *trace, const struct cut *cut, const id_list *kept,
                              int64_t last, const char *path);
// The bytes are NULL if all are zero. Returns false after an error.
bool trimmed_add_piece(struct trimmed *trimmed, struct piece piece, const void *bytes);
void trimmed_add_warning(struct trimmed *trimmed, const char *message);
char *trimmed_end(struct trimmed *trimmed);

// Writes all of a trace, as it was when it was opened, to a new and ordinary SQLite file. It
// returns what trace_write_subset() does.
char *trace_write_copy(struct trace *trace, const char *path);
