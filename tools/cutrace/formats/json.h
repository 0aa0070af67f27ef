// The JSON forms that docs/commands.md promises. The caller owns each result.
#pragma once

#include "analysis/explain/diagnosis.h"

// id, api, code, error and location; null for a call with the id 0.
cJSON *json_call(struct trace *trace, const struct call *call);

// The same with the thread, the times, the arguments and a launch's parameters.
cJSON *json_full_call(struct trace *trace, const struct call *call);

// The same with its line and what became of it as plain keys, for a table. A flat row holds no
// object: it has no `location`, and `args` and `parameters` are JSON text.
cJSON *json_row(struct trace *trace, const struct call *call, bool flat);

// Adds kind, message, related and the rest of an explanation to an object.
void json_add_explanation(cJSON *object, struct trace *trace, const struct diagnosis *diagnosis);

// Each is a call with its explanation, `check` and `count`.
cJSON *json_findings(struct trace *trace, const diagnosis_list *findings);

// `failure`, and its explanation beside it.
cJSON *json_diagnosis(struct trace *trace, const struct diagnosis *diagnosis);

// How the program ended, and what its trace lacks.
void json_add_ending(cJSON *object, struct trace *trace);

// What `info` shows. Its rank and GPUs are those of that process, or of all for 0.
cJSON *json_info(struct trace *trace, int64_t process);
cJSON *json_blockers(struct trace *trace, int64_t process, int64_t until);

cJSON *json_text_or_null(const char *text); // null for an empty text too

// Writes a value with no line break after it, and deletes it.
void json_write(FILE *stream, cJSON *value);

// Prints a command's result, and deletes it.
void json_print(cJSON *value);

// For a collective, those that NCCL was given, with its sequence number and its state.
cJSON *json_arguments(struct trace *trace, const struct call *call);

cJSON *json_hash(uint64_t hash); // as 16 hex digits
