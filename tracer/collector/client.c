#include "tracer/collector/client.h"

#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 256 };

struct ring {
    char *data;
    uint64_t tail;
    uint64_t head; // as last seen
};

struct client {
    struct recording *recording;
    struct assembler *assembler;
    struct window *window;
    struct history *history;
    int socket;
    int file;
    pid_t pid;
    struct channel *channel;
    unsigned ring_count;
    struct ring rings[MOST_RINGS];
    uint64_t next_stamp;
    bool closing;
    bool broken;
    bool gone;
};

static void refuse(struct recording *recording, int socket, const char *reason)
{
    char *warning = format_string("a process was not recorded: %s", reason);
    recording_lose(recording, 0, warning);
    free(warning);
    close(socket);
}

// Each client takes two, and finding source lines takes one for each library.
static bool has_descriptors_for(size_t clients)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return 2 * clients + smaller(SPARE_DESCRIPTORS, limit.rlim_cur / 2) <= limit.rlim_cur;
}

struct client *client_accept(struct recording *recording, struct window *window, int socket,
                             size_t others)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 10},
               sizeof(struct timeval));
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) {
        refuse(recording, socket, "it ran as another user. Run cutrace as that user");
        return NULL;
    }
    int file = socket_receive_file(socket);
    struct channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    const char *problem = NULL;
    if (channel == MAP_FAILED)
        problem = "it could get no shared memory. A 'ulimit -f' must allow 20 MiB";
    else if (channel->build != channel_build())
        problem = "its tracer library is of another build of cutrace";
    else if (!has_descriptors_for(others + 1))
        problem = "too many ran at once for the limit on open files. Raise 'ulimit -H -n'";
    if (!problem) {
        struct client *client = allocate(sizeof *client);
        client->recording = recording;
        client->assembler = assembler_create(recording, peer.pid, &channel->pointers);
        client->socket = socket;
        client->file = file;
        client->pid = peer.pid;
        client->channel = channel;
        client->window = window;
        client->history = window ? window_add(window, client->assembler, channel, socket) : NULL;
        return client;
    }
    if (channel != MAP_FAILED) {
        atomic_store(&channel->closed, true);
        munmap(channel, sizeof *channel);
    }
    if (file >= 0)
        close(file);
    refuse(recording, socket, problem);
    return NULL;
}

static void give_up(struct client *client, const char *reason)
{
    recording_lose(client->recording, 0, reason);
    atomic_store(&client->channel->closed, true);
    client->broken = true;
}

static void map_new_rings(struct client *client)
{
    unsigned count = smaller(atomic_load(&client->channel->ring_count), MOST_RINGS);
    while (client->ring_count < count && !client->broken) {
        client->rings[client->ring_count].data = ring_map(client->file, client->ring_count);
        if (client->rings[client->ring_count].data)
            client->ring_count++;
        else
            give_up(
                client,
                "the collector ran out of memory, so later calls of a process were not recorded");
    }
}

static const struct record *first_record(struct client *client, unsigned index)
{
    struct ring *ring = &client->rings[index];
    if (ring->tail == ring->head)
        ring->head =
            atomic_load_explicit(&client->channel->rings[index].head, memory_order_acquire);
    if (ring->tail == ring->head)
        return NULL;
    return (const struct record *)(ring->data + (ring->tail & (ring_capacity(index) - 1)));
}

// Finds the ring with the next stamp. A kill can leave a stamp unused, so gaps are passed at the
// end.
static const struct record *next_record(struct client *client, unsigned *index)
{
    const struct record *earliest = NULL;
    unsigned first = *index;
    for (unsigned step = 0; step < client->ring_count; step++) {
        unsigned candidate =
            first + step - (first + step < client->ring_count ? 0 : client->ring_count);
        const struct record *record = first_record(client, candidate);
        if (!record || (earliest && earliest->stamp < record->stamp))
            continue;
        earliest = record;
        *index = candidate;
        if (record->stamp <= client->next_stamp)
            return record;
    }
    return client->closing ? earliest : NULL;
}

static bool take_record(struct client *client, unsigned ring, enum record_type type,
                        struct bytes body)
{
    if (type >= RECORD_SNAPSHOT_BEGIN)
        return client->history && window_take(client->history, type, body);
    if (type != RECORD_AREA)
        return assembler_take(client->assembler, ring, type, body);
    assembler_add_area(client->assembler, socket_receive_file(client->socket));
    return true;
}

uint64_t client_drain(struct client *client)
{
    map_new_rings(client);
    uint64_t bytes = 0;
    unsigned index = 0;
    while (bytes < BYTES_PER_DRAIN && !client->broken) {
        const struct record *shared = next_record(client, &index);
        if (!shared)
            break;
        struct record record = *shared;
        struct ring *ring = &client->rings[index];
        uint64_t padded = round_up(record.size, 8);
        if (record.size < sizeof record || record.size > LARGEST_RECORD ||
            padded > ring->head - ring->tail ||
            !take_record(client, index, record.type,
                         (struct bytes){(const char *)(shared + 1), record.size - sizeof record}))
            give_up(
                client,
                "a process overwrote the tracer's memory, so its later calls were not recorded");
        client->next_stamp = record.stamp + 1;
        ring->tail += padded;
        bytes += padded;
        atomic_store_explicit(&client->channel->rings[index].tail, ring->tail,
                              memory_order_release);
    }
    bytes += assembler_collect(client->assembler);
    if (bytes && client->window)
        window_make_room(client->window);
    return bytes;
}

// A thread that has ended shows no mappings, even if it is the main one and others go on.
static bool still_maps_channel(const struct client *client)
{
    struct stat status = {0};
    fstat(client->file, &status);
    char *pattern = format_string("/proc/%d/task/*/maps", client->pid);
    char *inode = format_string(" %llu ", (unsigned long long)status.st_ino);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    bool found = false;
    bool has_mappings = false;
    for (size_t i = 0; i < threads.gl_pathc && !has_mappings; i++) {
        FILE *maps = fopen(threads.gl_pathv[i], "re");
        // As for a process that has made itself undumpable.
        found |= !maps && errno == EACCES;
        for (char line[512]; maps && !found && fgets(line, sizeof line, maps); has_mappings = true)
            found = strstr(line, CHANNEL_NAME) && strstr(line, inode);
        if (maps)
            fclose(maps);
    }
    globfree(&threads);
    free(inode);
    free(pattern);
    return found;
}

bool client_has_ended(struct client *client)
{
    // The socket also closes when a program closes every descriptor that it does not know.
    struct pollfd link = {.fd = client->socket, .events = POLLRDHUP};
    client->gone = poll(&link, 1, 0) > 0 && !still_maps_channel(client);
    return client->gone || client->broken;
}

void client_flush(struct client *client, flight_list *in_flight)
{
    assembler_flush(client->assembler, in_flight);
}

void client_close(struct client *client)
{
    atomic_store(&client->channel->closed, true);
    client->closing = true;
    bool has_room;
    while ((has_room = recording_has_room(client->recording)) && client_drain(client))
        continue;
    if (client->channel->detached)
        recording_lose(client->recording, 0,
                       "the program shut CUPTI down, as a profiler may do, so its later calls were "
                       "not recorded");
    if (atomic_load(&client->channel->lost))
        recording_lose(client->recording, 0,
                       "a thread could get no shared memory, so its calls were not recorded");
    bool is_cut = !client->gone || client->broken || !has_room || client->channel->detached;
    enum process_end end = client->channel->exited ? PROCESS_EXITED : PROCESS_STOPPED;
    if (client->history)
        window_end_process(client->history);
    assembler_finish(client->assembler, is_cut ? PROCESS_UNSEEN : end);
    for (unsigned i = 0; i < client->ring_count; i++)
        ring_unmap(client->rings[i].data, i);
    munmap(client->channel, sizeof *client->channel);
    close(client->file);
    close(client->socket);
    free(client);
}
