#include "tracer/inject/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "base/driver.h"
#include "tracer/inject/peek.h"

enum { MOST_EXTRA_ENTRIES = 16 };

static atomic_uint generation;

void kernels_forget(void)
{
    atomic_fetch_add(&generation, 1);
}

// Past the last parameter, the result is CUDA_ERROR_INVALID_VALUE.
static CUresult ask_size(uint64_t handle, bool is_function, size_t index, size_t *size)
{
    size_t offset;
    return is_function ? driver.cuFuncGetParamInfo((CUfunction)handle, index, &offset, size)
                       : driver.cuKernelGetParamInfo((CUkernel)handle, index, &offset, size);
}

static struct kernel *ask_driver(struct traced_thread *thread, uint64_t handle)
{
    uint64_t word;
    if (!peek(&word, handle, sizeof word))
        return NULL;
    size_t size;
    const char *name = NULL;
    bool is_function = ask_size(handle, false, 0, &size) != CUDA_SUCCESS &&
                       driver.cuFuncGetName(&name, (CUfunction)handle) == CUDA_SUCCESS;
    if (!is_function && driver.cuKernelGetName(&name, (CUkernel)handle) != CUDA_SUCCESS)
        return NULL;

    uint32_t *sizes = (uint32_t *)thread->scratch;
    uint32_t count = 0;
    CUresult end = CUDA_SUCCESS;
    while (count < sizeof thread->scratch / sizeof *sizes &&
           (end = ask_size(handle, is_function, count, &size)) == CUDA_SUCCESS)
        sizes[count++] = size;
    bool is_partial = end != CUDA_ERROR_INVALID_VALUE;
    struct kernel *kernel = malloc(sizeof *kernel + count * sizeof *sizes);
    if (!kernel)
        return NULL;
    name = name ? name : "";
    *kernel = (struct kernel){.handle = handle,
                              .is_function = is_function,
                              .key = hash_bytes(name, strlen(name), 0),
                              .is_partial = is_partial,
                              .count = count};
    memcpy(kernel->sizes, sizes, count * sizeof *sizes);
    struct record_kernel record = {kernel->key, handle, 0, is_partial ? UINT64_MAX : count};
    if (is_function)
        driver.cuFuncGetModule((CUmodule *)&record.module, (CUfunction)handle);
    channel_send(thread, RECORD_KERNEL, &record, sizeof record, name, strnlen(name, CHUNK_SIZE));
    return kernel;
}

const struct kernel *kernels_find(struct traced_thread *thread, uint64_t handle)
{
    if (!handle)
        return NULL;
    unsigned now = atomic_load_explicit(&generation, memory_order_relaxed);
    if (thread->kernel_generation != now || thread->kernel_count > KERNEL_SLOTS / 2) {
        for (size_t i = 0; i < KERNEL_SLOTS; i++) {
            free(thread->kernels[i]);
            thread->kernels[i] = NULL;
        }
        thread->kernel_count = 0;
        thread->kernel_generation = now;
    }
    size_t slot = (handle * 0x9e3779b97f4a7c15 >> 32) % KERNEL_SLOTS;
    while (thread->kernels[slot] && thread->kernels[slot]->handle != handle)
        slot = (slot + 1) % KERNEL_SLOTS;
    struct kernel *known = thread->kernels[slot];
    struct kernel *fresh = !known || known->is_partial ? ask_driver(thread, handle) : NULL;
    if (fresh) {
        thread->kernel_count += !known;
        thread->kernels[slot] = fresh;
        free(known);
    }
    return thread->kernels[slot];
}

bool kernels_extra_buffer(uint64_t extra, uint64_t *buffer, uint64_t *size)
{
    *buffer = *size = 0;
    for (int i = 0; i < MOST_EXTRA_ENTRIES; i++, extra += 2 * sizeof(void *)) {
        uint64_t key;
        uint64_t value;
        if (!peek(&key, extra, sizeof key))
            return false;
        if (key == CU_LAUNCH_PARAM_END_AS_INT)
            return *buffer != 0;
        if (!peek(&value, extra + sizeof key, sizeof value))
            return false;
        if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            *buffer = value;
        if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT && !peek(size, value, sizeof *size))
            return false;
    }
    return false;
}
