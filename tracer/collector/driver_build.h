// Finds the build of NVIDIA's driver, such as 580.65.06, which CUDA has no call for.
#pragma once

// That of the kernel module, which nvidia-smi shows. Where a sandbox hides it, that in the name of
// the loaded libcuda. The caller frees the result, which is NULL if neither tells.
char *driver_build_find(void);
