// What is recorded of a call besides its arguments: host data, module images and facts.
#pragma once

#include "tracer/inject/channel.h"

// Just before the call's entry is sent, and just after.
void effects_prepare(struct traced_thread *thread, struct open_call *call, const void *parameters);
void effects_before(struct traced_thread *thread, struct open_call *call, const void *parameters);

void effects_after(struct traced_thread *thread, struct open_call *call, const void *parameters,
                   int code, uint64_t context);
void effects_of_context_end(struct traced_thread *thread, uint64_t context);
