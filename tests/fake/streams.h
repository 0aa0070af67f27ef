// What the fake driver offers to a program that plays the driver's part itself.
#pragma once

#include <cupti.h>
#include <stdbool.h>

void report_site(CUpti_CallbackId id, CUpti_ApiCallbackSite site, const void *parameters,
                 CUresult result, CUcontext context);
void print_as_driver(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_call(CUpti_CallbackId id, const void *parameters, CUresult result, CUcontext context);

// Memory with a second mapping for the "GPU", so that its writes are not the host's. Its type is
// for cuPointerGetAttributes, with CU_MEMORYTYPE_UNIFIED for managed memory.
void *fake_allocate(size_t size, CUmemorytype type);
void *fake_on_gpu(const void *address, size_t size);

// While this is set, every stream is captured into it.
extern CUgraph fake_capture;

// All streams are one queue, which moves only when it is told to.
void fake_queue(CUhostFn function, void *data);
void fake_run(size_t most);
extern bool fake_is_eager; // or else at once
extern bool fake_refuses;  // the tracer's own calls on streams
