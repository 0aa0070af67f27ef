// Makes the twins that a plan asks for.
#pragma once

#include "replay/worker/worker.h"

// Returns the address of each of the step's twins. Those that stand for freed memory are freed.
uint64_t *twins_make(struct worker *worker, const struct step *step);

// Frees the addresses too. `freed` tells that the call has released its twin itself.
void twins_free(const struct step *step, uint64_t *addresses, bool freed);
