// Short names for what an address or a handle stands for at a call: alloc#125+16, &table,
// tensor#7:float32[8, 100], stream#131. An allocation or a stream has the id of the outermost call
// that made it, and a tensor the id of its block.
#pragma once

#include "schema/trace/trace.h"

struct label {
    const struct object *allocation; // NULL for an address outside CUDA's memory
    const struct object *block;      // the life of the tensor there, or NULL
    uint64_t address;
    bool is_freed;
};

// An address just past a live allocation counts for it, as the end of a range does.
struct label label_find(struct trace *trace, const struct call *at, uint64_t address);
void label_add(struct text *text, struct trace *trace, const struct label *label);

// The number after the '#' of an allocation.
int64_t label_number(struct trace *trace, const struct object *object);

// The same for a stream, or 0 if no call made it.
int64_t label_stream_number(struct trace *trace, const struct call *at, uint64_t handle);
