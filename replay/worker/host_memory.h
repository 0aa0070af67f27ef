// Carries out the actions on host memory and host calls.
#pragma once

#include "replay/worker/worker.h"

// It leaves comparisons to an observer, for which it hashes results.
void host_memory_run(struct worker *worker, const struct step *step, const struct action *action);

// Stands in for the program's host functions, which are never called. In a graph, it writes what
// they wrote.
void host_memory_callback(void *unused);

// An action's region, with its address in this process.
struct region host_memory_locate(const struct worker *worker, const struct action *action);

// Copies between a region's rows and packed bytes, from an offset among those.
void host_memory_move(const struct region *region, uint64_t offset, char *packed, uint64_t size,
                      bool into_region);

// Of the packed rows at an actual address, as a payload's digest is made.
struct digest host_memory_digest(const struct region *region);
