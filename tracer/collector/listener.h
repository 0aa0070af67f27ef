// The sockets that tracers connect to. An abstract one is out of reach of another network
// namespace, and a file of another /tmp, so there is one of each.
#pragma once

#include "tracer/protocol.h"

struct listener {
    char name[64]; // for ENV_COLLECTOR
    struct sockaddr_un file;
    int sockets[SOCKET_KINDS]; // or -1
};

void listener_choose_name(struct listener *listener);

// Ends the command if neither can be opened.
void listener_open(struct listener *listener);

// A new connection, or -1.
int listener_accept(const struct listener *listener);
void listener_close(struct listener *listener);
