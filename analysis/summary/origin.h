// Which run of a fleet a trace is of. Process 0 means all.
#pragma once

#include "schema/trace/trace.h"

// The size is 0 unless the processes that have a rank agree on it.
struct job_rank origin_rank(struct trace *trace, int64_t process);

// The UUIDs of the GPUs that had a context, each once. A process mostly sees more than it uses.
string_list origin_gpus(struct trace *trace, int64_t process);
