// Finds pieces in a trace's snapshot.
#pragma once

#include "schema/trace/trace.h"

const struct piece *pieces_find(struct trace *trace, int64_t process, int64_t key); // or NULL

// These add keys: those of the buffer at an address in some memory, and those that a call may reach
// through a handle, which are an array's, or the variables of a function's module.
void pieces_add_buffer(struct trace *trace, const struct object *memory, uint64_t address,
                       id_list *keys);
void pieces_add_for_handle(struct trace *trace, const struct object *handle, id_list *keys);

// The call before which a process's trace was cut, if that came after `call`. Otherwise 0.
int64_t cut_after(struct trace *trace, int64_t process, int64_t call);
