#include "tracer/inject/activity.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/inject/cupti_library.h"

// CUPTI hands a buffer back when it is full, and a kill loses the one that is not.
#define BUFFER_SIZE (256 * KIB)
#define FLUSH_INTERVAL (250 * MILLISECOND)

static __typeof__(cuptiActivityGetNextRecord) *next_record;
static __typeof__(cuptiActivityGetNumDroppedRecords) *count_dropped;
static __typeof__(cuptiActivityFlushAll) *flush; // NULL unless times are being recorded
static atomic_int_least64_t last_flush;

static uint64_t CUPTIAPI read_clock(void)
{
    return clock_now();
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static enum work_kind kind_of_copy(unsigned kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return WORK_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return WORK_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return WORK_HOST_TO_HOST;
    default:
        return WORK_DEVICE_TO_DEVICE;
    }
}

#define WORK_OF(activity, work_kind, size)                                                         \
    (struct record_work)                                                                           \
    {                                                                                              \
        (int64_t)(activity)->start, (int64_t)(activity)->end, (size), (activity)->correlationId,   \
            (activity)->deviceId, (activity)->streamId, (work_kind)                                \
    }

// These are the structs of CUDA 12.4. Later versions only add fields at their ends.
static void send_activity(struct traced_thread *thread, const CUpti_Activity *activity)
{
    const CUpti_ActivityKernel9 *kernel = (const void *)activity;
    const CUpti_ActivityMemcpy5 *copy = (const void *)activity;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)activity;
    const CUpti_ActivityMemset4 *fill = (const void *)activity;
    struct record_work work = {0};
    const char *name = "";
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        work = WORK_OF(kernel, WORK_KERNEL, 0);
        name = kernel->name ? kernel->name : "";
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        work = WORK_OF(copy, kind_of_copy(copy->copyKind), copy->bytes);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        work = WORK_OF(peer_copy, WORK_DEVICE_TO_DEVICE, peer_copy->bytes);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        work = WORK_OF(fill, WORK_MEMSET, fill->bytes);
    }
    // Work that never finished, as after a fault, has no times.
    if (work.start > 0 && work.end >= work.start)
        channel_send(thread, RECORD_WORK, &work, sizeof work, name, strnlen(name, CHUNK_SIZE));
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)size;
    struct traced_thread *thread = channel_thread();
    CUpti_Activity *activity = NULL;
    while (thread && used && next_record(buffer, used, &activity) == CUPTI_SUCCESS)
        send_activity(thread, activity);
    size_t dropped = 0;
    if (thread && count_dropped(context, stream, &dropped) == CUPTI_SUCCESS && dropped)
        channel_send_note(thread, RECORD_WARNING, 0, "CUPTI dropped some GPU times");
    free(buffer);
}

void activity_flush(void)
{
    // The child of a fork records nothing, and has none of CUPTI's threads to wait for.
    if (flush && channel_thread())
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

// CUPTI has the GPU write times to device memory, which cannot be read after a fault. Pinned memory
// can. Confidential computing refuses it, and still times the work.
static void keep_times_on_host(void)
{
    __typeof__(cuptiActivitySetAttribute) *set = cupti_find("cuptiActivitySetAttribute");
    uint8_t pinned = 1;
    size_t size = sizeof pinned;
    if (set)
        set(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, &size, &pinned);
}

static bool enable_records(void)
{
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
    __typeof__(cuptiActivityEnable) *enable = cupti_find("cuptiActivityEnable");
    __typeof__(cuptiActivityRegisterCallbacks) *set_buffers =
        cupti_find("cuptiActivityRegisterCallbacks");
    __typeof__(cuptiActivityRegisterTimestampCallback) *set_clock =
        cupti_find("cuptiActivityRegisterTimestampCallback");
    next_record = cupti_find("cuptiActivityGetNextRecord");
    count_dropped = cupti_find("cuptiActivityGetNumDroppedRecords");
    bool enabled = enable && set_buffers && set_clock && next_record && count_dropped &&
                   set_clock(read_clock) == CUPTI_SUCCESS &&
                   set_buffers(give_buffer, take_buffer) == CUPTI_SUCCESS;
    for (size_t i = 0; enabled && i < sizeof kinds / sizeof *kinds; i++)
        enabled = enable(kinds[i]) == CUPTI_SUCCESS;
    return enabled;
}

void activity_start(struct traced_thread *thread)
{
    keep_times_on_host();
    flush = enable_records() ? cupti_find("cuptiActivityFlushAll") : NULL;
    if (flush)
        atexit(activity_flush);
    else
        channel_send_note(thread, RECORD_WARNING, 0,
                          "GPU times were not recorded: CUPTI refused its activity records");
}

void activity_after(struct traced_thread *thread, const struct api *api, uint32_t correlation,
                    int code)
{
    if (!flush || api->domain != DOMAIN_DRIVER)
        return;
    if (KIND_BIT(api->kind) & KINDS_OF_WORK)
        channel_send_note(thread, RECORD_CORRELATION, correlation, "");
    // A fault is often followed by an abort, which runs no exit handler.
    if (api_result_is_sticky(code)) {
        activity_flush();
    } else if (api->kind == KIND_WAIT && clock_now() - last_flush > FLUSH_INTERVAL) {
        last_flush = clock_now();
        flush(0);
    }
}
