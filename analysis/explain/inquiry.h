// What a diagnosis rule is given, and the helpers that rules share.
//
// A rule looks at a failed call and at the state before it. If it finds the reason, it calls
// conclude() and returns true. That counts only if rules/codes.c gives the rule the call's error
// code. docs/rules.md lists the ids.
#pragma once

#include <cuda.h>
#include <inttypes.h>

#include "analysis/explain/diagnosis.h"
#include "analysis/model/imports.h"
#include "analysis/model/limits.h"
#include "analysis/model/memory.h"
#include "base/numbers.h"

// One call with its arguments.
struct subject {
    struct call call;
    const cJSON *arguments;
    struct roles roles;
};

struct inquiry {
    struct trace *trace;
    struct diagnosis *diagnosis;
    struct subject outer; // the call as the user wrote it
    struct subject inner; // the driver call that failed in it, or the same again
    int code;             // of the inner call
};

bool explain_fork(struct inquiry *inquiry);
bool explain_process(struct inquiry *inquiry);
bool explain_missing_context(struct inquiry *inquiry);
bool explain_handles(struct inquiry *inquiry);
bool explain_capture(struct inquiry *inquiry);
bool explain_transfer(struct inquiry *inquiry);
bool explain_free(struct inquiry *inquiry);
bool explain_allocation(struct inquiry *inquiry);
bool explain_virtual_memory(struct inquiry *inquiry);
bool explain_launch(struct inquiry *inquiry);
bool explain_module(struct inquiry *inquiry);
bool explain_event(struct inquiry *inquiry);
bool explain_graph(struct inquiry *inquiry);
bool explain_tensor_map(struct inquiry *inquiry);
bool explain_texture(struct inquiry *inquiry);
bool explain_stray_address(struct inquiry *inquiry);
bool explain_fault(struct inquiry *inquiry);

// Whether that mistake gives the call's code. A rule asks if it would hide a later one of its
// family.
bool code_fits(const struct inquiry *inquiry, const char *kind);

// These return true, so that a rule can end with either.
bool conclude(struct inquiry *inquiry, const char *kind, const char *format, ...) PRINTF_LIKE(3);
bool advise(struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2);

// The fix as a change to a number among a call's arguments, or as a call left out, for bisect to
// try. These return true too.
bool propose(struct inquiry *inquiry, const struct subject *subject, const char *path,
             uint64_t value);
bool propose_without(struct inquiry *inquiry, int64_t call);

void relate(struct inquiry *inquiry, int64_t call, const char *role);

struct subject subject_of(struct trace *trace, const struct call *call);
bool subject_creator(struct inquiry *inquiry, const struct object *object, struct subject *creator);

// The outer call if it has that role, so that messages use the user's names, or else the inner one.
const struct subject *subject_with(const struct inquiry *inquiry, enum role role);

bool inner_is(const struct inquiry *inquiry, const char *pattern);

// The calls before the failure, latest first. The caller closes the cursor.
struct cursor *earlier_calls(struct inquiry *inquiry, struct call_filter filter);

// Of the device that the call ran on. 0 if the trace lacks it.
uint64_t device_limit(struct inquiry *inquiry, CUdevice_attribute attribute);

// 0 if the trace lacks the fact.
uint64_t inquiry_fact(struct inquiry *inquiry, const char *name);

// Concludes if a size is a negative number that was taken as unsigned.
bool check_wrapped(struct inquiry *inquiry, const char *name, uint64_t size);

// Concludes unless an address lies in live CUDA memory, which it then puts in `object`. It is not
// for an address that may have been imported.
bool check_device_address(struct inquiry *inquiry, const char *name, uint64_t address,
                          struct object *object);

// Names the call that made an allocation, and the one that ended it before `at`.
void relate_memory(struct diagnosis *diagnosis, struct trace *trace, const struct object *object,
                   int64_t at);

// Says whose value a collective put at an address, and advises a look at that rank.
void point_at_other_ranks(struct inquiry *inquiry, const struct call *call, uint64_t address);

// Names the call that last unmapped part of a range.
void relate_unmapping(struct inquiry *inquiry, uint64_t start, uint64_t size);

// The latest failed allocation before a call that could have left this address, a null or just
// above.
bool find_failed_allocation(struct trace *trace, const struct call *at, uint64_t address,
                            struct subject *failed);

// The bytes in an element of an array or a texture, or 0.
uint64_t format_size(const char *format, uint64_t channels);

// For "%.*s": a kernel's name without its parameter list.
#define SHORT_NAME(name) function_name_length(name), (name)
