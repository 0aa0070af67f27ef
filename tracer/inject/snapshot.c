#include "tracer/inject/snapshot.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/driver.h"
#include "base/snapshot_part.h"
#include "tracer/inject/frameworks/collectives.h"
#include "tracer/inject/hold.h"
#include "tracer/inject/memory/mapped.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/payloads.h"
#include "tracer/inject/peek.h"

// For other threads and for the GPU, which may be waiting for this very thread.
#define PATIENCE (2 * SECOND)

struct taker {
    struct traced_thread *thread;
    int64_t deadline;
    CUresult (*record_context)(CUcontext, CUevent); // cuCtxSynchronize has no time limit
    char *bytes;
    bool lacks_part;
};

static bool is_allowed;

void snapshot_allow(void)
{
    is_allowed = true;
}

static enum snapshot_result await_context(const struct taker *taker, CUcontext context)
{
    CUevent event = NULL;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    result = result ? result : taker->record_context(context, event);
    if (!result) {
        while ((result = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
               clock_now() < taker->deadline)
            usleep(100);
    }
    if (event)
        driver.cuEventDestroy(event);
    return !result                          ? SNAPSHOT_WHOLE
           : result == CUDA_ERROR_NOT_READY ? SNAPSHOT_BUSY
           : api_result_is_sticky(result)   ? SNAPSHOT_FAULTED
                                            : SNAPSHOT_BROKEN;
}

static void send_piece(const struct taker *taker, struct record_piece piece)
{
    uint64_t size = bytes_are_zeros(taker->bytes, piece.size) ? 0 : piece.size;
    for (uint64_t offset = 0; offset < size; offset += CHUNK_SIZE) {
        size_t length = smaller(CHUNK_SIZE, size - offset);
        struct record_chunk chunk = {digest_bytes(taker->bytes + offset, length)};
        channel_send(taker->thread, RECORD_SNAPSHOT_CHUNK, &chunk, sizeof chunk,
                     taker->bytes + offset, length);
        digest_extend(&piece.digest, chunk.hash);
    }
    channel_send(taker->thread, RECORD_SNAPSHOT_PIECE, &piece, sizeof piece, NULL, 0);
}

// The program may have unmapped memory that it has left registered.
static int read_piece(const struct snapshot_part *part, uint64_t offset, void *bytes, size_t size)
{
    if (part->kind == PART_HOST_MEMORY && part->may_be_absent)
        return peek(bytes, part->address + offset, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    return snapshot_part_read(part, offset, bytes, size);
}

static enum snapshot_result send_part(struct taker *taker, struct snapshot_part part, size_t index)
{
    driver.cuCtxSetCurrent((CUcontext)part.context_handle);
    if (part.kind == PART_CONTEXT)
        return await_context(taker, (CUcontext)part.context_handle);
    int result = snapshot_part_open(&part);
    for (uint64_t offset = 0, size; !result && (size = snapshot_part_piece(&part, offset));
         offset += size) {
        if (channel_refuses_snapshot())
            return SNAPSHOT_REFUSED;
        result = read_piece(&part, offset, taker->bytes, size);
        if (!result)
            send_piece(taker, (struct record_piece){index, offset, size, part.width,
                                                    .height = part.height});
    }
    taker->lacks_part |= result && !part.may_be_absent;
    return api_result_is_sticky(result) || result == CUDA_ERROR_DEINITIALIZED ? SNAPSHOT_FAULTED
                                                                              : SNAPSHOT_WHOLE;
}

static enum snapshot_result send_parts(struct taker *taker, const struct snapshot_part *parts,
                                       size_t count)
{
    taker->bytes =
        mmap(NULL, LARGEST_PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (taker->bytes == MAP_FAILED)
        return SNAPSHOT_BROKEN;
    CUcontext own = NULL;
    driver.cuCtxGetCurrent(&own);
    enum snapshot_result result = SNAPSHOT_WHOLE;
    for (size_t i = 0; i < count && result == SNAPSHOT_WHOLE; i++)
        result = send_part(taker, parts[i], i);
    driver.cuCtxSetCurrent(own);
    munmap(taker->bytes, LARGEST_PIECE);
    return result;
}

static enum snapshot_result send_snapshot(struct taker *taker)
{
    channel_send_note(taker->thread, RECORD_SNAPSHOT_BEGIN, clock_now(), "");
    struct stat status = {0};
    int file = channel_receive_file();
    if (file < 0)
        return SNAPSHOT_BROKEN;
    fstat(file, &status);
    const struct snapshot_part *parts = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (parts == MAP_FAILED)
        return SNAPSHOT_BROKEN;
    taker->deadline = clock_now() + PATIENCE;
    enum snapshot_result result = send_parts(taker, parts, status.st_size / sizeof *parts);
    munmap((void *)parts, status.st_size);
    if (result == SNAPSHOT_WHOLE) {
        payloads_forget_chunks();
        // A later change counts from the snapshot, which a shadow does not match.
        mapped_forget_shadows();
    }
    return result;
}

static void take(struct traced_thread *thread)
{
    struct taker taker = {.thread = thread,
                          .record_context = dlsym(driver.library, "cuCtxRecordEvent")};
    struct record_snapshot record = {.start = clock_now(), .result = SNAPSHOT_OLD_DRIVER};
    if (taker.record_context) {
        bool is_alone = hold_begin(thread, record.start + PATIENCE) && !streams_may_capture() &&
                        !collectives_are_issuing();
        record.result = is_alone ? send_snapshot(&taker) : SNAPSHOT_BUSY;
        hold_end();
    }
    record.end = clock_now();
    record.lacks_part = taker.lacks_part;
    channel_send(thread, RECORD_SNAPSHOT_END, &record, sizeof record, NULL, 0);
}

void snapshot_before_call(struct traced_thread *thread)
{
    thread->has_waited = false;
    if (is_allowed)
        hold_enter(thread);
}

void snapshot_after_call(struct traced_thread *thread, int code)
{
    if (!is_allowed)
        return;
    if (thread->has_waited && !code && !streams_may_capture() && channel_take_request())
        take(thread);
    hold_leave(thread);
}
