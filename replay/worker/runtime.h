// The real CUDA runtime, for calls that were edited, or that only the runtime rejected.
#pragma once

#include "replay/worker/worker.h"

// The newest major version of the runtime that both this build and a driver can use. The driver's
// version is as in 12040, or 0 without one.
int runtime_major(int driver_version);

void *runtime_library(struct worker *worker);

// In the call just encoded, replaces the arguments that only meant something in the recorded
// program: symbols and kernels.
void runtime_adapt(struct worker *worker, const struct step *step,
                   const struct translator *translator);

// The runtime checked the copy on a symbol of its own. This makes it on the one that kernels use.
int runtime_copy_symbol(struct worker *worker, const struct step *step);
