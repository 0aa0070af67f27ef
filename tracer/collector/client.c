#include "tracer/collector/client.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ring {
    char *data;
    uint64_t tail;
    uint64_t head; // as last seen
};

struct client {
    struct recording *recording;
    struct assembler *assembler;
    int socket;
    int file;
    pid_t pid;
    struct channel *channel;
    unsigned ring_count;
    struct ring rings[MOST_RINGS];
    uint64_t next_stamp;
    bool closing;
    bool broken;
};

struct client *client_accept(struct recording *recording, int socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 10},
               sizeof(struct timeval));
    bool ours =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
    int file = ours ? socket_receive_file(socket) : -1;
    struct channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (channel != MAP_FAILED && channel->build == channel_build()) {
        struct client *client = allocate(sizeof *client);
        client->recording = recording;
        client->assembler = assembler_create(recording, peer.pid, &channel->pointers);
        client->socket = socket;
        client->file = file;
        client->pid = peer.pid;
        client->channel = channel;
        return client;
    }
    if (channel != MAP_FAILED) {
        recording_lose(
            recording, 0,
            "a process was not recorded: its tracer library is of another build of cutrace");
        atomic_store(&channel->closed, true);
        munmap(channel, sizeof *channel);
    }
    if (file >= 0)
        close(file);
    close(socket);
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
    return bytes + assembler_collect(client->assembler);
}

static bool still_maps_channel(const struct client *client)
{
    struct stat status = {0};
    fstat(client->file, &status);
    char *path = format_string("/proc/%d/maps", client->pid);
    char *inode = format_string(" %llu ", (unsigned long long)status.st_ino);
    FILE *maps = fopen(path, "re");
    char line[512];
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, CHANNEL_NAME) && strstr(line, inode);
    if (maps)
        fclose(maps);
    free(inode);
    free(path);
    return found;
}

bool client_has_ended(struct client *client)
{
    // The socket also closes when a program closes every descriptor that it does not know.
    struct pollfd link = {.fd = client->socket, .events = POLLIN};
    return client->broken || (poll(&link, 1, 0) > 0 && !still_maps_channel(client));
}

void client_flush(struct client *client, flight_list *in_flight)
{
    assembler_flush(client->assembler, in_flight);
}

void client_close(struct client *client)
{
    atomic_store(&client->channel->closed, true);
    client->closing = true;
    while (recording_has_room(client->recording) && client_drain(client))
        continue;
    if (atomic_load(&client->channel->lost))
        recording_lose(client->recording, 0,
                       "a thread could get no shared memory, so its calls were not recorded");
    assembler_finish(client->assembler);
    for (unsigned i = 0; i < client->ring_count; i++)
        ring_unmap(client->rings[i].data, i);
    munmap(client->channel, sizeof *client->channel);
    close(client->file);
    close(client->socket);
    free(client);
}
