// What observers need to look at the GPU's memory between calls. Addresses are the recorded ones.
#pragma once

#include "replay/worker/worker.h"

// Whether a step gives the GPU work now, and none of it into a graph.
bool step_is_work(const struct worker *worker, const struct step *step);

// Whether it is the work that an object's `call` and `node` name.
bool step_is(const struct worker *worker, const struct step *step, const cJSON *work);

// That object for a step. It also has the node's `source`.
cJSON *step_describe(const struct step *step);

// Waits for the GPU. A fault is reported for that call, and gives false.
bool contents_settle(struct worker *worker, const struct step *step, int64_t call);

// Whether the host may have written pinned or managed memory before a step, which any call can say.
bool step_follows_host(const struct step *step);

// Makes those writes, or queues them on the step's stream, and takes them out of the step.
void contents_write_host(struct worker *worker, struct step *step);

// Writes at once what the host nodes of a graph's launch wrote. The step would still do so too.
void contents_write_host_nodes(struct worker *worker, struct step *step);

// Before a step: waits for the GPU, and lets the host write what the work will find.
bool contents_prepare(struct worker *worker, struct step *step);

uint64_t contents_locate(const struct worker *worker, const struct step *step, uint64_t address);
bool contents_read(struct worker *worker, const struct step *step, void *bytes, uint64_t address,
                   size_t size);
bool contents_write(struct worker *worker, const struct step *step, uint64_t address,
                    const void *bytes, size_t size);
