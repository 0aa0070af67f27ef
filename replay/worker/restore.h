// Puts a piece of a snapshot back.
#pragma once

#include "replay/worker/worker.h"

// Returns a fault. Any other failure ends the worker.
int restore_piece(struct worker *worker, const struct step *step, const struct action *action);
