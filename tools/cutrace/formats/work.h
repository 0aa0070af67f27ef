// Work that is not known to have finished: the suspects of a fault, and what a thread waits for.
#pragma once

#include "analysis/explain/diagnosis.h"

// "gather_row, 1000 launches from call 138 to 4134, at gather.cu:42".
void work_describe_group(struct text *text, struct trace *trace, const struct work_group *group);

// `call`, `count`, `first`, `last` and `kernels`. `call` is a driver call of the group.
cJSON *work_json_group(struct trace *trace, const struct work_group *group,
                       const struct call *call);

// A line for each of the likeliest groups of suspects, and one for the rest. The caller frees them.
note_list work_describe_suspects(struct trace *trace, const struct diagnosis *diagnosis);

// Adds `suspects` and `assertion` to an explanation.
void work_add_json_suspects(cJSON *object, struct trace *trace, const struct diagnosis *diagnosis);
