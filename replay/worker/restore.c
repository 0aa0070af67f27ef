#include "replay/worker/restore.h"

#include <string.h>

#include "analysis/model/snapshot/parts.h"
#include "replay/worker/contents.h"

static int write_piece(struct worker *worker, const struct step *step, const struct action *action,
                       char *bytes)
{
    const struct piece *piece = action->piece;
    struct snapshot_part part = parts_of_piece(worker->trace, piece);
    bool is_memory = part.kind == PART_MEMORY;
    if (is_memory)
        part.address = contents_locate(worker, step, piece->address);
    if (is_memory && action->object && action->object->kind == OBJECT_DEVICE &&
        piece_is_zeros(piece))
        return driver.cuMemsetD8(part.address, 0, piece->size);
    part.handle = handles_translate(
        &worker->addresses, part.kind == PART_ARRAY ? OBJECT_ARRAY : OBJECT_MODULE, part.handle);
    if (!is_memory && !part.handle)
        return CUDA_ERROR_INVALID_HANDLE;
    int result = *part.name ? snapshot_part_open(&part) : CUDA_SUCCESS;
    if (result)
        return result;
    if (*part.name && sum(piece->address, piece->size) > part.size)
        return CUDA_ERROR_INVALID_VALUE;
    if (piece_is_zeros(piece))
        memset(bytes, 0, piece->size);
    else if (trace_read_payload(worker->trace, &action->payload, 0, bytes, piece->size) <
             piece->size)
        worker_refuse(worker, "the trace lacks data of its snapshot");
    if (part.kind != PART_ARRAY)
        addresses_patch(&worker->addresses, plan_memory(worker->plan), step->now, bytes,
                        piece->size);
    return snapshot_part_write(&part, is_memory ? 0 : piece->address, bytes, piece->size);
}

int restore_piece(struct worker *worker, const struct step *step, const struct action *action)
{
    // Fresh pages would cost more than the copy.
    static char *bytes;
    bytes = bytes ? bytes : allocate(LARGEST_PIECE);
    int result = write_piece(worker, step, action, bytes);
    if (result && !api_result_is_sticky(result))
        worker_refuse(worker, "the driver refused a part of the snapshot that follows it (%s)",
                      api_result_name(DOMAIN_DRIVER, result));
    return result;
}
