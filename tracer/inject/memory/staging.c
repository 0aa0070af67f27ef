#include "tracer/inject/memory/staging.h"

#include <pthread.h>
#include <string.h>

#include "base/driver.h"
#include "tracer/inject/memory/areas.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/peek.h"

// Of an upload's source, so much is held against what the copy finds there.
#define LARGEST_AT_CALL (256 * KIB)
#define SMALLEST_SEGMENT (4 * MIB)
#define FREELY_TAKEN (32 * MIB) // beyond this, more is taken only for copies that have not run
#define MOST_BYTES (2 * GIB)
#define LONGEST_WAIT (2 * SECOND)
enum { SLOT_ALIGNMENT = 256 };

// Slots are handed out in turn, and the whole is used again when the collector has read them all.
struct segment {
    struct area *area;
    uint64_t used;
    uint64_t issued;
    uint64_t last_token;
};

static struct segment segments[MOST_AREAS];
static size_t count;
static uint64_t total_bytes;
static struct segment *current;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct staging *head_of(const struct segment *segment)
{
    return (struct staging *)segment->area->bytes;
}

static struct segment *add_segment(struct traced_thread *thread, uint64_t size)
{
    // Eight sizes to each power of two, so that copies of about one size share a segment.
    uint64_t unit = larger(SMALLEST_SEGMENT, (uint64_t)1 << (60 - __builtin_clzll(size)));
    size = round_up(size, unit);
    struct area *area = total_bytes + size <= MOST_BYTES ? areas_create(thread, size) : NULL;
    if (!area)
        return NULL;
    total_bytes += size;
    segments[count] = (struct segment){.area = area};
    return &segments[count++];
}

// Sets `is_coming` if one that is large enough only waits for the collector.
static struct segment *find_empty(uint64_t size, bool *is_coming)
{
    *is_coming = false;
    for (struct segment *segment = segments; segment < segments + count; segment++) {
        if (segment->area->size < size)
            continue;
        if (head_of(segment)->released == segment->issued)
            return segment;
        *is_coming |= marks_passed(segment->last_token);
    }
    return NULL;
}

static struct segment *take_segment(struct traced_thread *thread, uint64_t size)
{
    bool is_coming;
    struct segment *segment;
    for (int64_t end = clock_now() + LONGEST_WAIT; !(segment = find_empty(size, &is_coming));) {
        if (!is_coming || total_bytes < FREELY_TAKEN || clock_now() > end || !channel_thread())
            return add_segment(thread, size);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return segment;
}

static struct segment *reserve(struct traced_thread *thread, struct record_staged *record)
{
    uint64_t size = round_up(sum(record->size, record->at_call_size), SLOT_ALIGNMENT);
    if (size > MOST_BYTES)
        return NULL;
    pthread_mutex_lock(&lock);
    if (!current || size > current->area->size - current->used) {
        current = take_segment(thread, SLOT_ALIGNMENT + size);
        if (current)
            current->used = SLOT_ALIGNMENT;
    }
    struct segment *segment = current;
    if (segment) {
        record->area = segment->area->number;
        record->offset = segment->used;
        segment->used += size;
        segment->issued++;
        segment->last_token = record->token;
    }
    pthread_mutex_unlock(&lock);
    return segment;
}

static CUresult copy_out(char *slot, const struct region *shape, const struct transfer_side *from,
                         CUstream stream)
{
    const struct region *rows = &from->region;
    bool linear = side_is_linear(from);
    if (linear && region_span(rows) == region_bytes(rows))
        return driver.cuMemcpyAsync((uintptr_t)slot, rows->address, region_bytes(rows), stream);
    CUDA_MEMCPY3D copy = {.dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = slot,
                          .dstPitch = shape->width,
                          .dstHeight = shape->height,
                          .WidthInBytes = shape->width,
                          .Height = shape->height,
                          .Depth = shape->depth};
    if (linear) {
        copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
        copy.srcDevice = rows->address;
        copy.srcPitch = larger(rows->pitch, rows->width);
        copy.srcHeight = larger(rows->slice_pitch / copy.srcPitch, rows->height);
    } else {
        copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.srcArray = (CUarray)from->base;
        copy.srcXInBytes = from->x;
        copy.srcY = from->y;
        copy.srcZ = from->z;
    }
    return driver.cuMemcpy3DAsync(&copy, stream);
}

static bool stage(struct traced_thread *thread, struct record_staged record,
                  const struct host_range *range, const struct transfer_side *other,
                  uint64_t stream)
{
    const struct region *region = &range->region;
    record.address = region->address;
    record.size = region_bytes(region);
    record.role = range->role;
    record.stored = payloads_are_stored(range->role);
    struct segment *segment = reserve(thread, &record);
    if (!segment)
        return false;
    char *slot = segment->area->bytes + record.offset;
    if (range->careful)
        record.at_call_size = peek_some(slot + record.size, region->address, record.at_call_size);
    else
        memcpy(slot + record.size, (const void *)region->address, record.at_call_size);
    if (!area_register(segment->area) || copy_out(slot, region, other, (CUstream)stream)) {
        head_of(segment)->released++;
        return false;
    }
    channel_send(thread, RECORD_STAGED, &record, sizeof record, NULL, 0);
    return true;
}

bool staging_add(struct traced_thread *thread, const struct host_range *range,
                 const struct transfer_side *other, uint64_t stream, bool may_read)
{
    bool keeps_start = may_read && range->role == PAYLOAD_UPLOAD;
    struct record_staged record = {
        .token = marks_token(thread),
        .at_call_size = keeps_start ? smaller(range->region.width, LARGEST_AT_CALL) : 0};
    return stage(thread, record, range, other, stream);
}

bool staging_add_delivery(struct traced_thread *thread, uint64_t token, uint64_t address,
                          uint64_t size, uint64_t stream)
{
    struct host_range range = {.role = PAYLOAD_UPLOAD,
                               .region = region_of(COLLECTIVE_SOURCE, size)};
    struct transfer_side side = {
        .space = SPACE_DEVICE, .base = address, .region = region_of(address, size)};
    return stage(thread, (struct record_staged){.token = token, .is_delivery = true}, &range, &side,
                 stream);
}
