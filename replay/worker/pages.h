// The pages that keep memory at its recorded addresses. The program never made these driver calls,
// so a failure of one ends the replay with its reason. Only a fault of the GPU is returned.
#pragma once

#include "replay/worker/worker.h"

void reserve_addresses(struct worker *worker, const struct action *action);
int map_placed_memory(struct worker *worker, const struct action *action);
int unmap_placed_memory(struct worker *worker, const struct action *action);

// Puts memory of a device behind whole reserved pages, or of the host if `host_users` has any
// device_bit(). The ordinals are the recorded ones. It returns every failure.
CUresult map_pages(const struct worker *worker, uint64_t start, uint64_t size, int device,
                   uint64_t host_users);
