// Keeps the text of failed device assertions. The driver prints that to stderr in pieces, from a
// thread of its own, and no API gives it. What it prints, and where, stays as it is.
#pragma once

#include "tracer/inject/channel.h"

void assertions_start(void);

// Adds those that have not been sent yet to the log of the thread's open call.
void assertions_send(struct traced_thread *thread);
