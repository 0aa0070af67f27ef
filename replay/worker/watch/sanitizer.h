// NVIDIA's Sanitizer API, which puts the code of patches.cu into a kernel. It is opened at run
// time. Its state belongs to the process.
#pragma once

#include "base/driver.h"
#include "replay/worker/watch/lines.h"
#include "replay/worker/watch/opcodes.h"

#define ENV_SANITIZER "CUTRACE_SANITIZER"

// The major version of the nvcc that compiled them, or 0 in a build without one.
int sanitizer_patches_major(void);

// Opens the library. Returns NULL and sets *path for the caller to free, or returns a constant
// message: a sentence with the cause, and then the remedy.
const char *sanitizer_load(char **path);

// Before cuInit.
bool sanitizer_subscribe(void);

// Patches a function's module, in the current context. All later launches get `data`. A graph that
// was instantiated with that module must not be launched again.
bool sanitizer_patch(CUfunction function, CUdeviceptr data);

// In place of that, and also before cuInit: every module gets the code of footprints/table.cu.
bool sanitizer_patch_all(void);

// Around a launch that is to fill in a table. The second tells what its kernel was like.
struct sight {
    bool is_patched;
    unsigned traits;
};
void sanitizer_begin_launch(CUdeviceptr table);
struct sight sanitizer_end_launch(void);

// The source line of an instruction of the latest watched launch. It also works after a fault.
bool sanitizer_find_line(uint64_t pc, struct source_line *line);
