// Finds the files that cutrace needs at run time. The caller frees each result.
#pragma once

#include <stdbool.h>

char *path_of_executable(void);

// The injected library, beside the executable or in the installation. NULL if it is missing.
char *path_of_tracer(void);

// Whether pip installed that tracer, so that the package's extras can be added.
bool path_is_in_wheel(const char *tracer);

#define ENV_RUNTIME "CUTRACE_CUDART"

// Tells the tracer that the user named the CUPTI that it is offered, and no search found it.
#define ENV_CUPTI_NAMED "CUTRACE_CUPTI_NAMED"

// A CUDA library such as "cupti", of that major version or an older one, or NULL. The variable
// named by `override` wins; then come the loader's path, toolkits, conda and Python wheels, and
// the environment that `program` lies in, unless that is NULL.
char *path_of_cuda_library(const char *name, int major, const char *override, const char *program);

// The same for a library whose file has no version.
char *path_of_unversioned_library(const char *name, const char *override);

// Whether a source file is the system's, the toolkit's or an installed package's.
bool path_is_library_source(const char *path);
