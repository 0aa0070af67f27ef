#include "tracer/inject/frameworks/collectives.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/driver.h"
#include "tracer/inject/hold.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/staging.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/peek.h"
#include "tracer/inject/stacks.h"
#include "tracer/inject/subscriber.h"

enum { REMEMBERED = 1 << 16 };

struct requests {
    struct request *items;
    size_t count;
};

static bool keeps_data;
static atomic_size_t issuing;
static _Thread_local struct requests group;
static struct requests in_progress;
static atomic_bool has_in_progress;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The latest operations, by token.
static struct {
    atomic_uint_least64_t token;
    void *_Atomic handle;
} recent[REMEMBERED];

void collectives_keep_data(void)
{
    keeps_data = true;
}

bool collectives_are_issuing(void)
{
    return issuing > 0;
}

static bool append(struct requests *requests, const struct request *request)
{
    struct request *items = realloc(requests->items, (requests->count + 1) * sizeof *items);
    if (items) {
        items[requests->count++] = *request;
        requests->items = items;
    }
    return items != NULL;
}

void collectives_add(const struct request *request)
{
    struct traced_thread *thread = channel_thread();
    if (!thread || request->place.rank < 0 || request->place.rank >= request->place.size)
        return;
    if (append(&group, request))
        group.items[group.count - 1].stack = stacks_capture(thread);
    else
        channel_send_note(thread, RECORD_WARNING, 0,
                          "the tracer ran out of memory, so the trace lacks collectives");
}

void collectives_reject_latest(int result)
{
    if (group.count)
        group.items[group.count - 1].result = result;
}

void collectives_forget(void)
{
    free(group.items);
    group = (struct requests){0};
}

// One thread may drive several devices. Returns the context to go back to.
static CUcontext enter_device(int device)
{
    CUcontext own = NULL;
    CUcontext primary = NULL;
    CUdevice current = NO_DEVICE;
    driver.cuCtxGetCurrent(&own);
    driver.cuCtxGetDevice(&current);
    if (device != NO_DEVICE && device != current &&
        !driver.cuDevicePrimaryCtxRetain(&primary, device)) {
        driver.cuCtxSetCurrent(primary);
        driver.cuDevicePrimaryCtxRelease(device);
    }
    return own;
}

static void leave_device(CUcontext own)
{
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    if (current != own)
        driver.cuCtxSetCurrent(own);
}

static void announce(struct traced_thread *thread, struct request *request)
{
    struct collective *collective = &request->collective;
    CUcontext own = enter_device(request->place.device);
    CUcontext context = NULL;
    uint64_t graph = 0;
    driver.cuCtxGetCurrent(&context);
    if (!collective_sets_up(collective->kind) && streams_is_capturing(collective->stream, &graph))
        collective->state = COLLECTIVE_CAPTURED;
    leave_device(own);
    collective->start = clock_now();
    request->token = marks_new_token();
    struct record_collective record = {.collective = *collective,
                                       .token = request->token,
                                       .stack = request->stack,
                                       .context = (uintptr_t)context,
                                       .graph = graph,
                                       .handle = (uintptr_t)request->handle,
                                       .name = request->name,
                                       .rank = request->place.rank,
                                       .size = request->place.size,
                                       .is_shrink = request->is_shrink};
    channel_send(thread, RECORD_COLLECTIVE, &record, sizeof record, NULL, 0);
}

void collectives_issue(void)
{
    struct traced_thread *thread = channel_thread();
    if (!thread || !group.count) {
        collectives_forget();
        return;
    }
    subscriber_pause(true);
    hold_enter(thread);
    issuing += group.count;
    for (size_t i = 0; i < group.count; i++)
        announce(thread, &group.items[i]);
    hold_leave(thread);
    subscriber_pause(false);
}

static void send_end(struct record_collective_end record)
{
    struct traced_thread *thread = channel_thread();
    if (thread)
        channel_send(thread, RECORD_COLLECTIVE_END, &record, sizeof record, NULL, 0);
}

// The last resort, which changes the program's timing.
static bool read_delivery(struct traced_thread *thread, const struct request *request,
                          uint64_t size)
{
    const struct collective *collective = &request->collective;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    bool is_read = streams_wait(collective->stream) &&
                   !driver.cuMemcpyAsync((uintptr_t)copy, collective->target, size,
                                         (CUstream)collective->stream) &&
                   streams_wait(collective->stream);
    if (is_read)
        payload_send_copy(thread, PAYLOAD_UPLOAD, COLLECTIVE_SOURCE, copy, size, request->token);
    munmap(copy, size);
    return is_read;
}

// Returns false if nothing will tell of its end.
static bool follow(struct traced_thread *thread, const struct request *request)
{
    const struct collective *collective = &request->collective;
    uint64_t size =
        collective_bytes_delivered(collective, request->place.rank, request->place.size);
    if (keeps_data && size && collective_type_size(collective->type) &&
        !staging_add_delivery(thread, request->token, collective->target, size, collective->stream))
        read_delivery(thread, request, size);
    recent[request->token % REMEMBERED].handle = request->handle;
    recent[request->token % REMEMBERED].token = request->token;
    return marks_queue(request->token, collective->stream) ||
           api_result_is_sticky(driver.cuStreamQuery((CUstream)collective->stream));
}

static void finish(const struct request *request, int result, const struct nccl_queries *queries)
{
    struct traced_thread *thread = channel_thread();
    struct record_collective_end end = {.token = request->token,
                                        .result = request->result ? request->result : result};
    struct place place = {0};
    if (end.result) {
        end.state = COLLECTIVE_FAILED;
    } else if (collective_sets_up(request->collective.kind)) {
        end.state = COLLECTIVE_FINISHED;
        if (queries->place(request->child, &place))
            end.handle = (uintptr_t)request->child;
        end.rank = place.rank;
        end.size = place.size;
    } else if (thread && request->collective.state != COLLECTIVE_CAPTURED) {
        subscriber_pause(true);
        CUcontext own = enter_device(request->place.device);
        end.state = follow(thread, request) ? COLLECTIVE_PENDING : COLLECTIVE_UNKNOWN;
        leave_device(own);
        subscriber_pause(false);
    }
    if (end.state != COLLECTIVE_PENDING)
        send_end(end);
    issuing--;
}

static int ask_result(const struct request *request, const struct nccl_queries *queries)
{
    int result = queries->state(request->handle);
    if (result || !request->made)
        return result;
    return request->child ? queries->state(request->child) : NCCL_IN_PROGRESS;
}

void collectives_return(int result, const struct nccl_queries *queries)
{
    for (size_t i = 0; i < group.count; i++) {
        struct request *request = &group.items[i];
        request->child = request->made ? *request->made : NULL;
        // A split by a non-blocking communicator may return success before it is done.
        int own = !result && request->made ? ask_result(request, queries) : result;
        if (own != NCCL_IN_PROGRESS) {
            finish(request, own, queries);
            continue;
        }
        pthread_mutex_lock(&lock);
        if (!append(&in_progress, request))
            issuing--;
        has_in_progress = true;
        pthread_mutex_unlock(&lock);
    }
    collectives_forget();
}

// The program's variable may be gone by now, so only a handle that it passes is believed.
static void look_for_child(struct request *request, void *handle)
{
    void *found = NULL;
    if (request->made && !request->child && handle != request->handle &&
        peek(&found, (uintptr_t)request->made, sizeof found) && found == handle)
        request->child = handle;
}

// With no queries, those of the communicator end as they are.
static void end_in_progress(const struct nccl_queries *queries, void *handle)
{
    if (!has_in_progress || !handle)
        return;
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    for (size_t i = 0; i < in_progress.count; i++) {
        struct request *request = &in_progress.items[i];
        look_for_child(request, handle);
        int result = queries ? ask_result(request, queries) : NCCL_IN_PROGRESS;
        if (result != NCCL_IN_PROGRESS)
            finish(request, result, queries);
        else if (!queries && (request->handle == handle || request->child == handle))
            issuing--;
        else
            in_progress.items[kept++] = *request;
    }
    in_progress.count = kept;
    has_in_progress = kept > 0;
    pthread_mutex_unlock(&lock);
}

void collectives_settle(const struct nccl_queries *queries, void *handle)
{
    end_in_progress(queries, handle);
}

void collectives_end_communicator(void *handle)
{
    end_in_progress(NULL, handle);
}

void collectives_abort(void *handle)
{
    collectives_end_communicator(handle);
    for (size_t i = 0; handle && i < REMEMBERED; i++) {
        uint64_t token = recent[i].token;
        if (recent[i].handle == handle && !marks_passed(token))
            send_end((struct record_collective_end){.token = token, .state = COLLECTIVE_ABORTED});
    }
}
