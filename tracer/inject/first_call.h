// The cuInit that loads the tracer. CUPTI cannot report it, so its result is found out later.
#pragma once

#include "tracer/inject/channel.h"

// Call it on the thread that makes that call.
void first_call_start(void);

// A driver that counts its devices has been initialised.
void first_call_confirm(struct traced_thread *thread);

// Asks the driver, unless the result is known. It does nothing on another thread, which may have
// overtaken the call, except at exit.
void first_call_settle(struct traced_thread *thread, bool at_exit);
