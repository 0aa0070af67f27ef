// Stands behind NVTX's functions for ranges and marks. CUPTI could report them too, but only from
// the first cuInit on, and only if NVTX were pointed at the very copy of CUPTI that is in use.
#pragma once

#include <stdint.h>

// Each module of the program has its own tables, and calls this once. Returns 1 on success.
int nvtx_attach(const void *(*get_export_table)(uint32_t id));
