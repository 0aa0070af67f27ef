// The memory model: what lay at an address at a call, and on which device.
//
// A question about a call sees the objects that earlier calls made. Freed memory is remembered
// until other memory takes its addresses.
#pragma once

#include "base/span.h"
#include "schema/api/scanner.h"
#include "schema/trace/trace.h"

struct memory;

// A process's memory, which lasts as long as the trace.
const struct memory *memory_of(struct trace *trace, int64_t process);

// What it would be if only these calls, sorted by id, had been made.
struct memory *memory_of_calls(struct trace *trace, const id_list *calls);
void memory_free(struct memory *memory);

// The live memory that holds an address, or else the last that did, or NULL. A mapping hides the
// reservation that it lies on.
const struct object *memory_find(const struct memory *memory, int64_t call, uint64_t address);

// The same, for the object that gave the program the address: so a reservation, and no mapping.
const struct object *memory_base(const struct memory *memory, int64_t call, uint64_t address);

// Like memory_base(), for a pointer among data, which may also point just past its object's end.
const struct object *memory_pointee(const struct memory *memory, int64_t call, uint64_t word);

// The life of the live block that holds an address, or else of the last that did, or NULL. Its id
// is for trace_block().
const struct object *memory_block(struct trace *trace, int64_t process, int64_t call,
                                  uint64_t address);

// The live memory that overlaps a range, by address.
object_list memory_live(const struct memory *memory, int64_t call, uint64_t start, uint64_t size);

// The ranges in which there ever was memory of these kinds (0 for any), by address. They are
// rounded to the 32 MiB in which the driver reserves addresses.
span_list memory_spans(const struct memory *memory, unsigned kinds);

// Whether an address lies in one of those ranges.
bool memory_is_near(const struct memory *memory, uint64_t address);

// Scans for the words from the lowest such range to the highest.
struct scanner memory_scan(const struct memory *memory, const void *bytes, size_t size);

// Freed memory gives its addresses back, and the system may put pageable memory there. This tells
// whether a call with these arguments means such memory by an address in a freed object.
bool memory_means_pageable(const struct call *call, const cJSON *arguments, uint64_t address,
                           const struct object *freed);

// The CUDA memory that a recorded call means by an address. False for pageable memory.
bool memory_at(struct trace *trace, const struct call *at, uint64_t address, struct object *object);
object_list memory_live_at(struct trace *trace, const struct call *at, uint64_t start,
                           uint64_t size);

// Whether an address lies just past live memory, as the end of a range does, and in no other.
bool memory_ends_at(struct trace *trace, const struct call *at, uint64_t address);

// The ordinal of a context's device, and of the device that any object was made on. 0 if unknown.
int context_device(struct trace *trace, int64_t context);
int object_device(struct trace *trace, const struct object *object);

// The device that a call allocates on, or else that of its context.
int allocation_device(struct trace *trace, const struct call *call);

// Whether a call takes host memory: pinned, or from a pool or a physical allocation on the host.
bool allocation_is_on_host(struct trace *trace, const struct call *call);

// A device, and the one that a call ran on. NULL if the trace does not describe it.
const struct device *process_device(struct trace *trace, int64_t process, int ordinal);
const struct device *call_device(struct trace *trace, const struct call *call);
