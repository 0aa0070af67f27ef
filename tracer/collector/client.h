// The collector's end of one traced process's channel.
#pragma once

#include "tracer/collector/window/window.h"

#define BYTES_PER_DRAIN (128 * KIB)

struct client;

// Takes over an accepted socket. Returns NULL if its process cannot be recorded beside that many
// others, and the trace then says why. The window may be NULL.
struct client *client_accept(struct recording *recording, struct window *window, int socket,
                             size_t others);

// Reads records in the order of their stamps, until none is left or BYTES_PER_DRAIN is reached, and
// returns their size.
uint64_t client_drain(struct client *client);

// Whether the process has ended, or runs another program. This costs system calls.
bool client_has_ended(struct client *client);

void client_flush(struct client *client, flight_list *in_flight);

// Lets the process run on untraced, reads what is left if there is room for it, and frees the
// client.
void client_close(struct client *client);
