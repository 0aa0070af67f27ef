#include "tracer/protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// The first threads of a program do nearly all of its work, so they get the large rings.
enum { LARGE_RINGS = 4 };
#define LARGE_RING (16 * MIB)
#define SMALL_RING (1 * MIB)

// Schedulers come first: their ids are the ones that a cluster's logs know.
const char *environment_job_id(void)
{
    static const struct {
        const char *name;
        const char *only_with; // where others use that name too
    } variables[] = {{"SLURM_JOB_ID", NULL},       {"PBS_JOBID", NULL},
                     {"LSB_JOBID", NULL},          {"FLUX_JOB_ID", NULL},
                     {"JOB_ID", "SGE_ROOT"},       {"AWS_BATCH_JOB_ID", NULL},
                     {"TORCHELASTIC_RUN_ID", NULL}};
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *id = getenv(variables[i].name);
        // torchrun gives "none" to a job without --rdzv-id.
        if (id && *id && strcmp(id, "none") != 0 &&
            (!variables[i].only_with || getenv(variables[i].only_with)))
            return id;
    }
    return NULL;
}

uint64_t channel_build(void)
{
    return hash_bytes(CUTRACE_VERSION, sizeof CUTRACE_VERSION, api_count);
}

uint64_t ring_capacity(unsigned index)
{
    return index < LARGE_RINGS ? LARGE_RING : SMALL_RING;
}

static uint64_t ring_offset(unsigned index)
{
    uint64_t large = smaller(index, LARGE_RINGS);
    return round_up(sizeof(struct channel), MIB) + large * LARGE_RING +
           (index - large) * SMALL_RING;
}

bool file_grow(int file, uint64_t size)
{
    // Going past the limit on file sizes would raise a signal in the program.
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur &&
           ftruncate(file, (off_t)size) == 0;
}

bool ring_grow_file(int file, unsigned index)
{
    return file_grow(file, ring_offset(index + 1));
}

char *ring_map(int file, unsigned index)
{
    size_t capacity = ring_capacity(index);
    char *data = mmap(NULL, 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    for (char *half = data; half < data + 2 * capacity; half += capacity) {
        if (mmap(half, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                 (off_t)ring_offset(index)) == MAP_FAILED) {
            ring_unmap(data, index);
            return NULL;
        }
    }
    return data;
}

void ring_unmap(char *data, unsigned index)
{
    munmap(data, 2 * ring_capacity(index));
}

socklen_t socket_address(struct sockaddr_un *address, const char *name, enum socket_kind kind)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *start = address->sun_path + (kind == SOCKET_ABSTRACT);
    snprintf(start, sizeof address->sun_path - 1, "%s%s", kind == SOCKET_FILE ? "/tmp/" : "", name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(start);
}

struct file_message {
    struct msghdr header;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare(struct file_message *message)
{
    *message = (struct file_message){
        .header = {.msg_iov = &message->data,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = sizeof message->control},
        .data = {&message->byte, 1},
    };
}

bool socket_send_file(int socket, int file)
{
    struct file_message message;
    prepare(&message);
    struct cmsghdr *control = CMSG_FIRSTHDR(&message.header);
    control->cmsg_len = CMSG_LEN(sizeof file);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &file, sizeof file);
    return sendmsg(socket, &message.header, MSG_NOSIGNAL) == 1;
}

int socket_receive_file(int socket)
{
    struct file_message message;
    prepare(&message);
    int file = -1;
    if (recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC) != 1)
        return file;
    struct cmsghdr *control = CMSG_FIRSTHDR(&message.header);
    if (control && control->cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(control), sizeof file);
    return file;
}
