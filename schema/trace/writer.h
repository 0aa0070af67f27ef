// Writes a new trace. After an error, such as a full disk, every function does nothing and ids are
// 0; the trace then holds what was last committed, and says that it is incomplete.
#pragma once

#include "base/vector.h"
#include "schema/trace/contents.h"
#include "schema/trace/storage/side_files.h"

struct writer;

struct writer *writer_create(const char *path);
const char *writer_error(const struct writer *writer);

// Whether the error is that another recording took the name first.
bool writer_lost_name(const struct writer *writer);

// A descriptor that keeps other recordings off the file after writer_close(). -1 if the writer has
// no file.
int writer_share_claim(const struct writer *writer);

// Starts a process that makes one ordinary file of the last commit, and removes `scratch_path`,
// should this one be killed. It keeps all that is open now open.
void writer_start_watchdog(struct writer *writer, const char *scratch_path);

// Makes the side file keep to a small part of that many bytes, and returns the size of that part.
uint64_t writer_limit_side_file(struct writer *writer, uint64_t max_size);
uint64_t writer_size(struct writer *writer);            // without the room that is free for reuse
uint64_t writer_disk_room(const struct writer *writer); // that room, and what the disk has left

// False while another program's SQLite is in a query, which a commit would change the file under.
// True holds such queries off, so the commit must follow at once.
bool writer_prepare_commit(struct writer *writer);

// Makes what was written visible to readers, and safe from a kill. Calls that are in flight and
// have no id yet are shown after the others, until the next commit.
void writer_commit(struct writer *writer, const struct call *in_flight, size_t count);

// Commits, and leaves one ordinary file, also after an error.
void writer_finish(struct writer *writer);
void writer_close(struct writer *writer);

void writer_set_text(struct writer *writer, const char *key, const char *value);
void writer_set_number(struct writer *writer, const char *key, int64_t value);
void writer_set_label(struct writer *writer, struct run_label label);
void writer_add_warning(struct writer *writer, int64_t process, const char *message);

// These two add the row if its id is 0, and set the id.
void writer_put_process(struct writer *writer, struct process *process);
void writer_put_thread(struct writer *writer, struct thread *thread);
void writer_add_device(struct writer *writer, const struct device *device);

// A call gets its id when it is first put, and may be put again as more is known.
void writer_put_call(struct writer *writer, struct call *call);
int64_t writer_next_call(const struct writer *writer);

// `direction` is NULL unless the call is a copy or a memset, and `parameters` unless it is a
// launch.
int64_t writer_add_arguments(struct writer *writer, const char *json, uint64_t bytes,
                             const char *direction, const char *parameters);
int64_t writer_add_kernel(struct writer *writer, const char *symbol, const char *name);
int64_t writer_add_frame(struct writer *writer, const struct frame *frame);
int64_t writer_add_stack(struct writer *writer, const int64_t *frames, size_t count,
                         int64_t location);
void writer_add_operation(struct writer *writer, int64_t stack, struct operation operation);
void writer_add_fact(struct writer *writer, int64_t call, const char *name, uint64_t value);
void writer_add_log(struct writer *writer, int64_t call, const char *message);
void writer_add_wait(struct writer *writer, int64_t before, int64_t host_call);

int64_t writer_add_range(struct writer *writer, const struct nvtx_range *range);
void writer_end_range(struct writer *writer, int64_t range, int64_t time);
void writer_add_work(struct writer *writer, const struct gpu_work *work);

int64_t writer_add_object(struct writer *writer, const struct object *object);
void writer_end_object(struct writer *writer, int64_t object, int64_t call);

int64_t writer_add_block(struct writer *writer, const struct block *block);
void writer_end_block(struct writer *writer, int64_t block, int64_t call, int64_t stack);

void writer_put_rank(struct writer *writer, int64_t process, struct job_rank place,
                     enum process_end end);
int64_t writer_add_communicator(struct writer *writer, const struct communicator *communicator);
void writer_add_collective(struct writer *writer, const struct collective *collective);
void writer_end_collective(struct writer *writer, int64_t call, enum collective_state state,
                           int result, int64_t time);

// Returns the id of the chunk with that hash, storing it first unless `bytes` is NULL.
int64_t writer_add_chunk(struct writer *writer, struct digest hash, const void *bytes, size_t size);
void writer_add_payload(struct writer *writer, const struct payload *payload, const int64_t *chunks,
                        size_t count);

// With NULL, the chunks are no longer needed.
void writer_add_piece(struct writer *writer, const struct piece *piece, const int64_t *chunks,
                      size_t count);

// Dropping the start of a recording

// Before anything is written that may be dropped.
void writer_allow_drops(struct writer *writer);

// A reader of all that has been written. Nothing may be written until it is closed.
struct trace *writer_read(struct writer *writer);

// Says that no later call gets the id of arguments that have been added so far.
struct epoch {
    int64_t call, arguments;
};
struct epoch writer_begin_epoch(struct writer *writer);

// These two begin a sweep, and the last one must have ended. The first drops a process's calls
// before a cut, but for the `kept` ones, and every other snapshot of it. A reader sees all of that
// or none. Arguments go if they are of an earlier epoch.
void writer_drop(struct writer *writer, const struct cut *cut, const id_list *kept,
                 struct epoch epoch);
void writer_drop_snapshot(struct writer *writer, int64_t process, int64_t before);

// Frees a little of what was dropped.
void writer_sweep(struct writer *writer);
bool writer_is_sweeping(const struct writer *writer);

// Whether another program has the trace open. Room that is freed meanwhile is reused slowly, so
// that the reader loses nothing, unless the writer is told not to mind readers.
bool writer_is_read(const struct writer *writer);
void writer_mind_readers(struct writer *writer, bool minds);
