// The exports that take many traces. One is open at a time, as there may be more than a process can
// open. A bad one is named and passed over, and the status is then STATUS_BAD_INPUT. An `output` of
// NULL is the standard output.
#pragma once

int export_summaries(char *const *paths, int count, const char *output);
int export_job_timeline(char *const *paths, int count, const char *output);
