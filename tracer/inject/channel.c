#include "tracer/inject/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/inject/descriptors.h"

enum { CACHE_LINE = 64, PREFETCH_DISTANCE = 1024 };

// A descriptor of ours. The program may close it, and reuse its number.
struct descriptor {
    int number;
    ino_t inode;
};

static struct channel *channel;
static struct descriptor connection, memory;
static pid_t collector_pid, owner, forked_from;
static struct traced_thread *threads[MOST_RINGS];
static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key;

static _Thread_local struct {
    struct traced_thread *thread;
    uintptr_t stack_low, stack_high;
} current;

static struct descriptor remember(int number)
{
    struct stat status = {0};
    fstat(number, &status);
    return (struct descriptor){number, status.st_ino};
}

static bool still_ours(struct descriptor descriptor)
{
    return remember(descriptor.number).inode == descriptor.inode;
}

static void release_thread(void *thread)
{
    current.thread = NULL;
    atomic_store(&((struct traced_thread *)thread)->is_in_call, false);
    atomic_store(&((struct traced_thread *)thread)->taken, false);
}

// The child of a process that uses CUDA cannot use it too, until it runs a new program.
static void forget_after_fork(void)
{
    forked_from = forked_from ? forked_from : owner;
    memset((void *)threads, 0, sizeof threads);
    pthread_mutex_init(&threads_lock, NULL);
    pthread_setspecific(thread_key, NULL);
    current.thread = NULL;
    if (channel && still_ours(connection))
        close(connection.number);
    if (channel && still_ours(memory))
        close(memory.number);
    channel = NULL;
}

static bool connect_to(int link, const char *collector, enum socket_kind kind)
{
    struct sockaddr_un address;
    socklen_t length = socket_address(&address, collector, kind);
    return TEMP_FAILURE_RETRY(connect(link, (struct sockaddr *)&address, length)) == 0;
}

// A connection that closes with no file tells the collector that a process is missing.
bool channel_open(const char *collector)
{
    struct ucred peer = {0};
    socklen_t peer_size = sizeof peer;
    struct channel *shared = MAP_FAILED;
    int link = descriptor_set_aside(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int file = descriptor_set_aside(memfd_create(CHANNEL_NAME, MFD_CLOEXEC));
    bool is_connected = link >= 0 && (connect_to(link, collector, SOCKET_ABSTRACT) ||
                                      connect_to(link, collector, SOCKET_FILE));
    if (!is_connected || file < 0 ||
        getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0 ||
        peer.uid != geteuid() || !ring_grow_file(file, 0))
        goto failed;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED || pthread_key_create(&thread_key, release_thread) != 0)
        goto failed;
    shared->build = channel_build();
    if (!socket_send_file(link, file))
        goto failed;
    connection = remember(link);
    memory = remember(file);
    collector_pid = peer.pid;
    owner = getpid();
    channel = shared;
    pthread_atfork(NULL, NULL, forget_after_fork);
    return true;

failed:
    if (shared != MAP_FAILED)
        munmap(shared, sizeof *shared);
    if (link >= 0)
        close(link);
    if (file >= 0)
        close(file);
    return false;
}

pid_t channel_forked_from(void)
{
    return forked_from;
}

static struct traced_thread *add_thread(unsigned index)
{
    if (index == MOST_RINGS || !still_ours(memory) || !ring_grow_file(memory.number, index))
        return NULL;
    char *data = ring_map(memory.number, index);
    if (!data)
        return NULL;
    struct traced_thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED) {
        ring_unmap(data, index);
        return NULL;
    }
    // One fault for each page would otherwise fall on the calls of the ring's first round.
    if (index == 0)
        madvise(data, ring_capacity(index), MADV_POPULATE_WRITE);
    thread->control = &channel->rings[index];
    thread->data = data;
    thread->capacity = ring_capacity(index);
    threads[index] = thread;
    atomic_store(&channel->ring_count, index + 1);
    return thread;
}

static struct traced_thread *take_thread(void)
{
    pthread_mutex_lock(&threads_lock);
    unsigned index = 0;
    while (index < MOST_RINGS && threads[index] && atomic_load(&threads[index]->taken))
        index++;
    struct traced_thread *thread =
        index < MOST_RINGS && threads[index] ? threads[index] : add_thread(index);
    if (thread)
        atomic_store(&thread->taken, true);
    pthread_mutex_unlock(&threads_lock);
    return thread;
}

static void find_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    current.stack_low = (uintptr_t)low;
    current.stack_high = (uintptr_t)low + size;
}

struct traced_thread *channel_thread(void)
{
    if (!channel || atomic_load_explicit(&channel->closed, memory_order_relaxed))
        return NULL;
    if (current.thread)
        return current.thread;
    struct traced_thread *thread = take_thread();
    if (!thread) {
        atomic_store(&channel->lost, true);
        return NULL;
    }
    current.thread = thread;
    thread->depth = 0;
    memset(thread->stack_memo.bases, 0, sizeof thread->stack_memo.bases);
    pthread_setspecific(thread_key, thread);
    find_stack();
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    channel_send_note(thread, RECORD_THREAD, gettid(), name);
    return thread;
}

bool channel_on_stack(uint64_t address, size_t size)
{
    // A coroutine's stack lies elsewhere, and then the range above this frame proves nothing.
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    return frame >= current.stack_low && address >= frame &&
           sum(address, size) <= current.stack_high;
}

const uintptr_t *channel_stack_top(void)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool own = frame >= current.stack_low && frame < current.stack_high;
    return own ? (const uintptr_t *)current.stack_high : NULL;
}

static bool collector_lives(void)
{
    struct pollfd link = {.fd = connection.number};
    if (still_ours(connection))
        return poll(&link, 1, 0) <= 0;
    return kill(collector_pid, 0) == 0 || errno != ESRCH;
}

static bool wait_for_room(struct traced_thread *thread, size_t size)
{
    while (!atomic_load(&channel->closed)) {
        uint64_t tail = atomic_load_explicit(&thread->control->tail, memory_order_acquire);
        thread->writable_until = tail + thread->capacity;
        if (thread->head + size <= thread->writable_until)
            return true;
        if (!collector_lives())
            atomic_store(&channel->closed, true);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return false;
}

void channel_send(struct traced_thread *thread, enum record_type type, const void *body,
                  size_t body_size, const void *tail, size_t tail_size)
{
    size_t size = sizeof(struct record) + body_size + tail_size;
    size_t padded = round_up(size, 8);
    if (thread->head + padded > thread->writable_until && !wait_for_room(thread, padded))
        return;
    struct record *record =
        (struct record *)(thread->data + (thread->head & (thread->capacity - 1)));
    record->size = size;
    record->type = type;
    memcpy(record + 1, body, body_size);
    if (tail_size)
        memcpy((char *)(record + 1) + body_size, tail, tail_size);
    // The collector waits for each stamp in turn, so nothing slow comes between these two steps.
    record->stamp = atomic_fetch_add_explicit(&channel->stamp, 1, memory_order_relaxed);
    thread->head += padded;
    atomic_store_explicit(&thread->control->head, thread->head, memory_order_release);
    // The stamp waits for earlier stores, so the next records' lines are fetched during the CUDA
    // call.
    for (size_t ahead = 0; ahead < smaller(padded + CACHE_LINE, PREFETCH_DISTANCE);
         ahead += CACHE_LINE)
        __builtin_prefetch((char *)record + PREFETCH_DISTANCE + ahead, 1);
}

void channel_send_note(struct traced_thread *thread, enum record_type type, uint64_t number,
                       const char *text)
{
    channel_send(thread, type, &(struct record_note){number}, sizeof(struct record_note), text,
                 smaller(strlen(text), CHUNK_SIZE));
}

bool channel_send_area(struct traced_thread *thread, int file)
{
    if (!still_ours(connection) || !socket_send_file(connection.number, file))
        return false;
    channel_send_note(thread, RECORD_AREA, 0, "");
    return true;
}

int channel_receive_file(void)
{
    struct pollfd link = {.fd = connection.number, .events = POLLIN};
    while (still_ours(connection) && !atomic_load(&channel->closed)) {
        if (poll(&link, 1, 100) > 0)
            return still_ours(connection) ? socket_receive_file(connection.number) : -1;
    }
    return -1;
}

bool channel_take_request(void)
{
    return atomic_load_explicit(&channel->wants_snapshot, memory_order_relaxed) &&
           atomic_exchange(&channel->wants_snapshot, false);
}

bool channel_refuses_snapshot(void)
{
    return atomic_load(&channel->refuses_snapshot) || atomic_load(&channel->closed);
}

bool channel_other_is_in_call(const struct traced_thread *thread)
{
    bool found = false;
    pthread_mutex_lock(&threads_lock);
    for (unsigned i = 0; i < MOST_RINGS && threads[i]; i++)
        found |= threads[i] != thread && atomic_load(&threads[i]->is_in_call);
    pthread_mutex_unlock(&threads_lock);
    return found;
}

struct pointers *channel_pointers(void)
{
    return &channel->pointers;
}

void channel_note_exit(void)
{
    if (channel)
        channel->exited = true;
}

void channel_note_detachment(void)
{
    if (channel)
        channel->detached = true;
}
