// Records the host side of batched copies.
#pragma once

#include "tracer/inject/channel.h"

void batches_record(struct traced_thread *thread, const struct api *api, const void *parameters);
