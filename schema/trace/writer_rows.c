// The rows that a writer adds as they come: all but calls and data.
#include "base/numbers.h"
#include "schema/trace/writing.h"

static void set_meta(struct writer *writer, const char *key, struct sql_value value)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO meta VALUES (?, ?)",
                 SQL_VALUES(sql_text(key), value));
}

void writer_set_text(struct writer *writer, const char *key, const char *value)
{
    set_meta(writer, key, sql_text(value));
}

void writer_set_number(struct writer *writer, const char *key, int64_t value)
{
    set_meta(writer, key, sql_integer(value));
}

void writer_set_label(struct writer *writer, struct run_label label)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO meta VALUES ('label ' || ?, ?)",
                 SQL_VALUES(sql_text(label.key), sql_text(label.value)));
}

void writer_add_warning(struct writer *writer, int64_t process, const char *message)
{
    database_run(&writer->database, "INSERT OR IGNORE INTO warnings VALUES (NULL, ?, ?)",
                 SQL_VALUES(sql_optional(process), sql_text(message)));
}

void writer_put_process(struct writer *writer, struct process *process)
{
    process->id = database_insert(
        &writer->database, "INSERT OR REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_optional(process->id), sql_integer(process->pid),
                   sql_integer(process->parent_pid), sql_text(process->command),
                   sql_integer(process->driver_version), sql_integer(process->cupti_version),
                   sql_integer(process->calls)));
}

void writer_put_thread(struct writer *writer, struct thread *thread)
{
    thread->id = thread->id ? thread->id : ++writer->last_thread;
    database_run(&writer->database, "INSERT OR REPLACE INTO threads VALUES (?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(thread->id), sql_integer(thread->process),
                            sql_integer(thread->tid), sql_text(thread->name),
                            sql_integer(thread->last_call)));
}

void writer_add_device(struct writer *writer, const struct device *device)
{
    database_run(&writer->database, "INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(device->process), sql_integer(device->ordinal),
                            sql_text(device->name), sql_integer(device->memory),
                            sql_text(device->attributes), sql_text(device->uuid)));
}

int64_t writer_add_arguments(struct writer *writer, const char *json, uint64_t bytes,
                             const char *direction, const char *parameters)
{
    struct sql_value size = direction ? sql_integer(smaller(bytes, INT64_MAX)) : sql_optional(0);
    return database_insert(
        &writer->database, "INSERT INTO arguments VALUES (NULL, ?, ?, ?, ?)",
        SQL_VALUES(sql_text(json), size, sql_text(direction), sql_text(parameters)));
}

int64_t writer_add_kernel(struct writer *writer, const char *symbol, const char *name)
{
    return database_insert(&writer->database, "INSERT INTO kernels VALUES (NULL, ?, ?)",
                           SQL_VALUES(sql_text(symbol), sql_text(name)));
}

int64_t writer_add_frame(struct writer *writer, const struct frame *frame)
{
    return database_insert(
        &writer->database, "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_text(frame->function), sql_text(frame->path ? path_base(frame->path) : NULL),
                   sql_text(frame->path), sql_optional(frame->line), sql_text(frame->module),
                   sql_optional(frame->offset), sql_text(frame->source)));
}

int64_t writer_add_stack(struct writer *writer, const int64_t *frames, size_t count,
                         int64_t location)
{
    int64_t stack = database_insert(&writer->database, "INSERT INTO stacks VALUES (NULL, ?)",
                                    SQL_VALUES(sql_optional(location)));
    for (size_t depth = 0; depth < count; depth++)
        database_run(
            &writer->database, "INSERT INTO stack_frames VALUES (?, ?, ?)",
            SQL_VALUES(sql_integer(stack), sql_integer(depth), sql_integer(frames[depth])));
    return stack;
}

void writer_add_operation(struct writer *writer, int64_t stack, struct operation operation)
{
    database_run(
        &writer->database, "INSERT INTO operators VALUES (?, nullif(?, ''), ?)",
        SQL_VALUES(sql_integer(stack), sql_text(operation.name), sql_integer(operation.backward)));
}

void writer_add_fact(struct writer *writer, int64_t call, const char *name, uint64_t value)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO facts VALUES (?, ?, ?)",
                 SQL_VALUES(sql_integer(call), sql_text(name), sql_integer(value)));
}

void writer_add_log(struct writer *writer, int64_t call, const char *message)
{
    database_run(&writer->database, "INSERT INTO logs VALUES (NULL, ?, ?)",
                 SQL_VALUES(sql_integer(call), sql_text(message)));
}

void writer_add_wait(struct writer *writer, int64_t before, int64_t host_call)
{
    database_run(&writer->database, "INSERT OR IGNORE INTO waits VALUES (?, ?)",
                 SQL_VALUES(sql_integer(before), sql_integer(host_call)));
}

int64_t writer_add_range(struct writer *writer, const struct nvtx_range *range)
{
    struct sql_value duration = range->kind == RANGE_KIND_MARK ? sql_integer(0) : sql_optional(0);
    return database_insert(
        &writer->database, "INSERT INTO ranges VALUES (NULL, ?, ?, ?, nullif(?, ''), ?, ?, ?)",
        SQL_VALUES(sql_integer(range->process), sql_integer(range->tid),
                   sql_text(range_kind_name(range->kind)), sql_text(range->domain),
                   sql_text(range->name), sql_integer(range->start), duration));
}

void writer_end_range(struct writer *writer, int64_t range, int64_t time)
{
    database_run(&writer->database, "UPDATE ranges SET duration = ? - start WHERE id = ?",
                 SQL_VALUES(sql_integer(time), sql_integer(range)));
}

void writer_add_work(struct writer *writer, const struct gpu_work *work)
{
    database_run(&writer->database, "INSERT INTO gpu_work VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(work->process), sql_optional(work->call),
                            sql_text(work_kind_name(work->kind)), sql_optional(work->kernel),
                            sql_optional(work->bytes), sql_integer(work->device),
                            sql_integer(work->stream), sql_integer(work->start),
                            sql_integer(work->duration)));
}

int64_t writer_add_object(struct writer *writer, const struct object *object)
{
    struct sql_value size =
        object_kind_is_memory(object->kind) ? sql_integer(object->size) : sql_optional(0);
    writer->last_object++;
    return database_insert(
        &writer->database, "INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        SQL_VALUES(sql_integer(writer->last_object), sql_integer(object->process),
                   sql_text(object_kind_name(object->kind)), sql_integer(object->value), size,
                   sql_text(object->name), sql_optional(object->symbol),
                   sql_optional(object->owner), sql_optional(object->context),
                   sql_integer(object->created)));
}

void writer_end_object(struct writer *writer, int64_t object, int64_t call)
{
    database_run(&writer->database, "UPDATE objects SET destroyed = ? WHERE id = ?",
                 SQL_VALUES(sql_integer(call), sql_integer(object)));
}

int64_t writer_add_block(struct writer *writer, const struct block *block)
{
    struct text sizes = {0};
    struct text strides = {0};
    if (block->type)
        shape_add_list(&sizes, block->shape.sizes, block->shape.rank);
    if (block->type && !shape_is_packed(&block->shape))
        shape_add_list(&strides, block->shape.strides, block->shape.rank);
    int64_t id = database_insert(
        &writer->database,
        "INSERT INTO block_log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
        SQL_VALUES(sql_integer(block->process), sql_integer(block->allocation),
                   sql_integer(block->address), sql_integer(block->size),
                   sql_integer(block->device), sql_integer(block->stream),
                   sql_text(block->type ? block->type->name : NULL), sql_text(sizes.data),
                   sql_text(strides.data), sql_integer(block->made_after),
                   sql_optional(block->made_at)));
    text_free(&sizes);
    text_free(&strides);
    return id;
}

void writer_end_block(struct writer *writer, int64_t block, int64_t call, int64_t stack)
{
    database_run(&writer->database,
                 "UPDATE block_log SET freed_after = ?, freed_at = ? WHERE id = ?",
                 SQL_VALUES(sql_integer(call), sql_optional(stack), sql_integer(block)));
}

void writer_put_rank(struct writer *writer, int64_t process, struct job_rank place,
                     enum process_end end)
{
    database_run(&writer->database, "INSERT OR REPLACE INTO ranks VALUES (?, ?, ?, ?)",
                 SQL_VALUES(sql_integer(process), sql_integer(place.rank), sql_integer(place.size),
                            sql_integer(end)));
}

int64_t writer_add_communicator(struct writer *writer, const struct communicator *communicator)
{
    return database_insert(
        &writer->database, "INSERT INTO communicators VALUES (NULL, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_integer(communicator->process), sql_integer(communicator->origin),
                   sql_integer(communicator->splits), sql_integer(communicator->rank),
                   sql_integer(communicator->size)));
}

void writer_add_collective(struct writer *writer, const struct collective *collective)
{
    database_run(
        &writer->database,
        "INSERT INTO collective_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, NULL)",
        SQL_VALUES(sql_integer(collective->call), sql_integer(collective->communicator),
                   sql_integer(collective->sequence), sql_integer(collective->kind),
                   sql_integer(collective->state), sql_integer(collective->type),
                   sql_integer(collective->reduction), sql_integer(collective->peer),
                   sql_integer(collective->count), sql_integer(collective->source),
                   sql_integer(collective->target), sql_integer(collective->stream),
                   sql_optional(collective->stack), sql_integer(collective->start)));
}

void writer_end_collective(struct writer *writer, int64_t call, enum collective_state state,
                           int result, int64_t time)
{
    database_run(
        &writer->database,
        "UPDATE collective_log SET state = ?, result = ?, end = ? WHERE call = ?",
        SQL_VALUES(sql_integer(state), sql_integer(result), sql_integer(time), sql_integer(call)));
}
