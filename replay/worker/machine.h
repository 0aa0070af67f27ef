// The driver and the devices of the machine that a worker runs on.
#pragma once

#include "replay/worker/worker.h"

// Starts the driver, maps the recorded devices to those present, and notes in the progress how the
// machine differs from the recorded one. Ends the process if there are too few GPUs.
void machine_start(struct worker *worker);
