// CUPTI, opened at run time.
#pragma once

#include <cupti.h>
#include <stdbool.h>

// Loads CUPTI, preferring a copy that the program has loaded, and subscribes to the driver, the
// runtime and the ends of contexts. On failure it returns false, with the cause in `problem`.
bool cupti_subscribe(CUpti_CallbackFunc callback, char *problem, size_t capacity);

void cupti_enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enabled);
int cupti_version(void);

// One of CUPTI's functions, or NULL.
void *cupti_find(const char *name);
