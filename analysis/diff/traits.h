// What is compared of a call between two runs: all but addresses, handles, times and outputs.
#pragma once

#include "analysis/diff/naming.h"
#include "analysis/model/parameters.h"
#include "base/map.h"

// In the order in which a difference is reported.
enum aspect {
    ASPECT_CALL,     // the API and the kernel
    ASPECT_ARGUMENT, // also a number or a pointer among a kernel's parameters
    ASPECT_UPLOAD,
    ASPECT_RESULT,
    ASPECT_READBACK,
    ASPECT_PARAMETERS, // bytes with no type, which may hold padding
    ASPECT_CODE,       // a module image
};

// A place among a call's arguments, innermost first.
struct argument_path {
    const struct argument_path *outer;
    const char *name; // NULL for an element of an array
    size_t index;
};

struct trait {
    enum aspect aspect;
    struct name name; // its hash is what is compared
    // Where it comes from, if it is an argument or a payload. The value lasts until trace_trim(),
    // and the others for the visit.
    const struct argument_path *path;
    const cJSON *value;
    const struct parameter *parameter;
    const struct payload *payload;
};

// A whole trace, or one of its processes.
struct run {
    struct trace *trace;
    int64_t process; // or 0
};

// One of the two runs. Set the first five fields, and pass calls in the order of their ids.
struct traits {
    struct run own, other;
    struct naming *naming;
    void (*visit)(const struct trait *trait, void *context);
    void *context;
    int64_t next_payload;
    struct map symbols;
};

// Whether an outermost call is compared. Queries, polls, the making of events and the loading of
// code are not, unless they fail: how many there are, and on which thread, depends on timing.
bool traits_matter(const struct call *call);

// A nested call adds kernel parameters and host data to the traits of its outermost one.
void traits_visit(struct traits *traits, const struct call *call);
void traits_end(struct traits *traits);
