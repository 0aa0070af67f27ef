#include "tracer/collector/location.h"

#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/text.h"

static const char *const foreign_modules[] = {
    "*/libcuda.so*",   "*/libcudart.so*", "*/libc.so*", "*/libc-2.*",   "*/ld-linux*",
    "*/libstdc++.so*", "*/libpython3*",   "*/python3*", "*-packages/*", "*/libffi*",
};

static const char *const foreign_sources[] = {
    "/usr/include/*",     "/usr/local/cuda*", "/opt/cuda*",         "*/targets/*-linux/include/*",
    "*/bin/../include/*", "*-packages/*",     "*/cuda_runtime.h",   "*/include/crt/*",
    "*/include/cccl/*",   "*/include/cub/*",  "*/include/thrust/*", "*/include/c++/*",
    "*.cudafe1.stub.c",   "*tmpxft_*",
};

static const char *const foreign_python[] = {
    "*-packages/*", "*/lib/python3*",    "*/lib64/python3*",
    "<frozen *",    "*/torchinductor_*", "<eval_with_key>*",
};

bool location_is_users_native(const struct frame *frame, const char *module_path)
{
    return frame->path && frame->line > 0 &&
           !path_matches(module_path, foreign_modules, LENGTH(foreign_modules)) &&
           !path_matches(frame->path, foreign_sources, LENGTH(foreign_sources));
}

bool location_is_users_python(const struct frame *frame)
{
    return !path_matches(frame->path, foreign_python, LENGTH(foreign_python));
}

static bool is_stub(const char *function)
{
    return strstr(function, "__device_stub_") != NULL;
}

// nvcc gives a kernel a host function of the same name, at the line of its definition, which calls
// the stub. An optimiser may have removed that frame, so the names are compared.
static bool is_kernel_of(const char *function, const char *stub)
{
    size_t end = strcspn(function, "<");
    size_t start = end;
    while (start > 0 && !strchr(": ", function[start - 1]))
        start--;
    int length = (int)(end - start);
    char *mangled =
        format_string("*__device_stub_*[!0-9]%d%.*s*", length, length, function + start);
    char *plain = format_string("*__device_stub_%.*s", length, function + start);
    char *instance = format_string("%s<*", plain);
    bool found = length && path_matches(stub, (const char *const[]){mangled, plain, instance}, 3);
    free(mangled);
    free(plain);
    free(instance);
    return found;
}

int64_t location_choose(const struct stack_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!frames[i].is_users || is_stub(frames[i].function))
            continue;
        if (i > 0 && is_stub(frames[i - 1].function) &&
            is_kernel_of(frames[i].function, frames[i - 1].function))
            continue;
        return frames[i].id;
    }
    return 0;
}
