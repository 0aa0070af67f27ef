// A process that serves the command, and that no signal but SIGKILL ends. It is a grandchild, so
// what kills the command with its children spares it, and the command need not reap it.
#pragma once

#include <stdbool.h>

// `run` gets one end of a socket pair, and must not return. Returns the other end, or -1.
int companion_start(void (*run)(int socket, const void *data), const void *data, bool own_session);
