#include "replay/worker/host_memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/numbers.h"

#define MOST_BYTES_QUEUED (1 * GIB)
#define LONGEST_BOUNDED_WAIT SECOND

// Bytes on their way into host memory.
struct delivery {
    struct delivery *next;
    struct region region; // with the actual address
    enum payload_role role;
    uint64_t size;
    char bytes[];
};

// The driver's thread runs the host functions, and a host node gets the program's own argument. So
// what they share with the worker cannot be passed to them.
static struct {
    pthread_mutex_t lock;
    struct delivery *offered; // to the graphs that are running
    atomic_uint_least64_t bytes_queued;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

void host_memory_move(const struct region *region, uint64_t offset, char *packed, uint64_t size,
                      bool into_region)
{
    for (uint64_t done = 0, run; done < size; done += run) {
        char *address = (char *)region_locate(region, offset + done, &run);
        run = smaller(run, size - done);
        memcpy(into_region ? address : packed + done, into_region ? packed + done : address, run);
    }
}

struct digest host_memory_digest(const struct region *region)
{
    char *packed = region_span(region) == region_bytes(region) ? NULL : allocate(CHUNK_SIZE);
    struct digest digest = {0};
    for (uint64_t offset = 0; offset < region_bytes(region); offset += CHUNK_SIZE) {
        uint64_t size = smaller(CHUNK_SIZE, region_bytes(region) - offset);
        if (packed)
            host_memory_move(region, offset, packed, size, false);
        digest_extend(&digest,
                      digest_bytes(packed ? packed : (char *)region->address + offset, size));
    }
    free(packed);
    return digest;
}

struct region host_memory_locate(const struct worker *worker, const struct action *action)
{
    struct region region = action->region;
    region.address = addresses_translate(&worker->addresses, action->object, region.address);
    return region;
}

// Returns whether a word that the recording changed has a third value here.
static bool write_pair(const struct delivery *delivery)
{
    char *target = (char *)delivery->region.address;
    const char *before = delivery->bytes;
    const char *after = before + delivery->size / 2;
    bool differs = false;
    for (uint64_t at = 0; at < delivery->region.width; at += sizeof(uint32_t)) {
        size_t size = smaller(sizeof(uint32_t), delivery->region.width - at);
        bool is_changed = memcmp(before + at, after + at, size) != 0;
        bool is_untouched = memcmp(target + at, before + at, size) == 0;
        differs |= is_changed && !is_untouched && memcmp(target + at, after + at, size) != 0;
        if ((is_changed && is_untouched) || delivery->role == PAYLOAD_REWRITTEN)
            memcpy(target + at, after + at, size);
    }
    return differs;
}

static void write_delivery(struct delivery *delivery)
{
    if (payload_is_pair(delivery->role))
        write_pair(delivery);
    else
        host_memory_move(&delivery->region, 0, delivery->bytes, delivery->size, true);
}

static void free_delivery(struct delivery *delivery)
{
    shared.bytes_queued -= delivery->size;
    free(delivery);
}

static void deliver(void *delivery)
{
    write_delivery(delivery);
    free_delivery(delivery);
}

static void offer(void *argument)
{
    struct delivery *delivery = argument;
    pthread_mutex_lock(&shared.lock);
    delivery->next = shared.offered;
    shared.offered = delivery;
    pthread_mutex_unlock(&shared.lock);
}

static void withdraw(void *delivery)
{
    pthread_mutex_lock(&shared.lock);
    struct delivery **link = &shared.offered;
    while (*link && *link != delivery)
        link = &(*link)->next;
    if (*link)
        *link = (*link)->next;
    pthread_mutex_unlock(&shared.lock);
    free_delivery(delivery);
}

void host_memory_callback(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&shared.lock);
    for (struct delivery *delivery = shared.offered; delivery; delivery = delivery->next)
        write_delivery(delivery);
    pthread_mutex_unlock(&shared.lock);
}

static void warn_of_missing_data(struct worker *worker, int64_t call)
{
    if (!worker->data_missing)
        warn("the trace lacks data that call %" PRId64
             " uploads; using zeros, and comparing no readbacks from here on",
             call);
    worker->data_missing = true;
}

static void read_payload(struct worker *worker, const struct step *step,
                         const struct action *action, char *bytes, uint64_t size)
{
    size_t stored = trace_read_payload(worker->trace, &action->payload, 0, bytes, size);
    memset(bytes + stored, 0, size - stored);
    struct progress *progress = worker->exchange.progress;
    if (stored < size && !progress->lacking_upload)
        progress->lacking_upload = step->outer.id;
    if (stored < size)
        warn_of_missing_data(worker, step->outer.id);
    addresses_patch(&worker->addresses, plan_memory(worker->plan), step->now, bytes, stored);
}

static void write_payload(struct worker *worker, const struct step *step,
                          const struct action *action)
{
    struct region region = host_memory_locate(worker, action);
    enum payload_role role = action->payload.role;
    uint64_t size = payload_is_pair(role) ? action->payload.size : region_bytes(&region);
    if (action->timing == TIMING_NOW && region_span(&region) == size && !payload_is_pair(role)) {
        read_payload(worker, step, action, (char *)region.address, size);
        return;
    }
    CUstream stream = worker_stream(worker, action->handle);
    if (action->timing != TIMING_NOW && shared.bytes_queued > MOST_BYTES_QUEUED)
        driver.cuStreamSynchronize(stream);
    struct delivery *delivery = reallocate(NULL, sum(sizeof *delivery, size));
    *delivery = (struct delivery){.region = region, .role = role, .size = size};
    read_payload(worker, step, action, delivery->bytes, size);
    shared.bytes_queued += size;
    bool for_host_nodes = action->timing == TIMING_IN_HOST_NODES;
    if (role == PAYLOAD_REWRITTEN) {
        worker->unchecked += write_pair(delivery);
        free_delivery(delivery);
    } else if (action->timing == TIMING_NOW) {
        deliver(delivery);
    } else if (driver.cuLaunchHostFunc(stream, for_host_nodes ? offer : deliver, delivery)) {
        free_delivery(delivery);
    } else if (for_host_nodes) {
        PUSH(&worker->offers, delivery);
    }
}

static void mark(struct worker *worker, const struct action *action)
{
    CUevent event;
    if (!driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) &&
        !driver.cuEventRecord(event, worker_stream(worker, action->handle)))
        map_set_pointer(&worker->marks, action->marked, event);
}

static void wait_for_mark(struct worker *worker, const struct action *action)
{
    CUevent event = map_get_pointer(&worker->marks, action->marked);
    if (!event)
        return;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    for (int64_t end = clock_now() + LONGEST_BOUNDED_WAIT;
         action->bounded && driver.cuEventQuery(event) == CUDA_ERROR_NOT_READY &&
         clock_now() < end;)
        sched_yield();
    if (!action->bounded)
        driver.cuEventSynchronize(event);
    if (action->is_last) {
        driver.cuEventDestroy(event);
        map_remove(&worker->marks, action->marked);
    }
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

static void find_result(struct worker *worker, const struct action *action)
{
    struct region region = host_memory_locate(worker, action);
    if (action->timing == TIMING_NEVER)
        worker->unchecked++;
    else if (worker->takes_results)
        PUSH(&worker->results, (struct found_result){action->payload, host_memory_digest(&region)});
}

void host_memory_run(struct worker *worker, const struct step *step, const struct action *action)
{
    const struct region *region = &action->region;
    switch (action->kind) {
    case ACTION_USE_PAGEABLE:
        addresses_use_pageable(&worker->addresses, region->address, region->width);
        break;
    case ACTION_PROTECT:
        addresses_protect(region->address, region->width, action->protection);
        break;
    case ACTION_CLEAR:
        memset((void *)host_memory_locate(worker, action).address, 0, region->width);
        break;
    case ACTION_LACK_DATA:
        warn_of_missing_data(worker, step->call.id);
        break;
    case ACTION_DISCARD:
        addresses_discard(region->address, region->width);
        break;
    case ACTION_WRITE:
        write_payload(worker, step, action);
        break;
    case ACTION_WITHDRAW:
        if (worker->offers.count)
            driver.cuLaunchHostFunc(worker_stream(worker, action->handle), withdraw,
                                    worker->offers.items[--worker->offers.count]);
        break;
    case ACTION_MARK:
        mark(worker, action);
        break;
    case ACTION_COMPARE:
        if (action->payload.role == PAYLOAD_RESULT)
            find_result(worker, action);
        break;
    case ACTION_WAIT_FOR_MARK:
        wait_for_mark(worker, action);
        break;
    default:
        break;
    }
}
