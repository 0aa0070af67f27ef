// The `summary` of an export, which is what `info` shows with statistics for dashboards, and its
// `failure`. The caller owns each result.
#pragma once

#include "analysis/explain/diagnosis.h"

// The statistics are of that process, or of all for 0.
cJSON *summary_json(struct trace *trace, int64_t process);

enum { EXPORT_VERSION = 1 };

// What `explain` gives for the trace. Unless a process is named, that is where its ranks parted, if
// they did, and otherwise the diagnosis.
cJSON *summary_failure(struct trace *trace, int64_t process, const struct diagnosis *diagnosis);

// Both of those, with the version: the output of --summary.
cJSON *summary_line(struct trace *trace, int64_t process, const struct diagnosis *diagnosis);
