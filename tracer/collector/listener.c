#include "tracer/collector/listener.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"

static int listen_on(const char *name, enum socket_kind kind)
{
    struct sockaddr_un address;
    socklen_t length = socket_address(&address, name, kind);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    // A process of another user is not recorded, but must get through for the trace to say so.
    mode_t mask = umask(0);
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, length) != 0 ||
                          listen(listener, SOMAXCONN) != 0)) {
        close(listener);
        listener = -1;
    }
    umask(mask);
    return listener;
}

void listener_choose_name(struct listener *listener)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        random = clock_now();
    snprintf(listener->name, sizeof listener->name, "cutrace-%d-%" PRIx64, getpid(), random);
    socket_address(&listener->file, listener->name, SOCKET_FILE);
}

void listener_open(struct listener *listener)
{
    for (int kind = 0; kind < SOCKET_KINDS; kind++)
        listener->sockets[kind] = listen_on(listener->name, kind);
    if (listener->sockets[SOCKET_ABSTRACT] < 0 && listener->sockets[SOCKET_FILE] < 0)
        die(STATUS_RECORD_FAILED, "cannot open the collector's socket: %s", strerror(errno));
}

int listener_accept(const struct listener *listener)
{
    int socket = -1;
    for (int kind = 0; kind < SOCKET_KINDS && socket < 0; kind++) {
        if (listener->sockets[kind] >= 0)
            socket = accept4(listener->sockets[kind], NULL, NULL, SOCK_CLOEXEC);
    }
    return socket;
}

void listener_close(struct listener *listener)
{
    if (listener->sockets[SOCKET_FILE] >= 0)
        unlink(listener->file.sun_path);
    for (int kind = 0; kind < SOCKET_KINDS; kind++) {
        if (listener->sockets[kind] >= 0)
            close(listener->sockets[kind]);
        listener->sockets[kind] = -1;
    }
}
