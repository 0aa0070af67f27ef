// A timeline in Chrome's trace event format, which Perfetto and chrome://tracing open.
#pragma once

#include "analysis/explain/diagnosis.h"

struct timeline *perfetto_begin(FILE *stream);

// Process 0 means all. `offset` is added to the trace's times.
void perfetto_add(struct timeline *timeline, struct trace *trace, int64_t process, int64_t offset,
                  const struct diagnosis *diagnosis, const diagnosis_list *findings);
void perfetto_end(struct timeline *timeline);
