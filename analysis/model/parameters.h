// A launch's parameters, decoded by the kernel's signature.
#pragma once

#include "schema/trace/trace.h"

enum parameter_kind {
    PARAMETER_UNDECLARED, // the kernel has no C++ name, as with Triton and extern "C"
    PARAMETER_NUMBER,
    PARAMETER_POINTER,
    PARAMETER_OBJECT, // a struct or an enum, whose layout the signature does not give
};

struct declaration {
    enum parameter_kind kind;
    const struct element_type *type; // of a number, and otherwise NULL
    char name[48];                   // of an object's type, without namespaces and templates
};
typedef VECTOR(struct declaration) declaration_list;

struct parameter {
    const struct declaration *declared;
    const cJSON *bytes; // NULL for a number or a pointer that was cut from a buffer
    size_t size;
    uint64_t word; // its first 8 bytes
};
typedef VECTOR(struct parameter) parameter_list;

declaration_list *parameters_declared(const char *signature);
void declarations_free(void *declarations);

// The value of a driver call's `extra` or `kernelParams`, or NULL if neither was recorded.
const cJSON *parameters_bytes(const struct call *call, const cJSON *arguments);

// A buffer stays one parameter, unless all that it holds are numbers and pointers. The result
// points into both arguments.
parameter_list parameters_decode(const declaration_list *declarations, const cJSON *bytes);

// The driver call that holds the parameters of a launch or a kernel node, outermost or not.
// Returns false if the trace has none.
bool parameters_find_call(struct trace *trace, const struct call *call, struct call *holder);

// Those of such a call. They last until trace_trim().
parameter_list parameters_of(struct trace *trace, const struct call *holder);

// Whether it is declared as a float. Without a declared type: whether it has the bits of one of an
// everyday magnitude, as few integers do.
bool parameter_is_real(const struct parameter *parameter);

// Adds a parameter of up to 8 bytes. Without a declared type it is an integer, or else hex, with
// the float that it may be in a comment.
void parameter_format(struct text *text, const struct parameter *parameter);

// A list in which numbers are numbers, pointers are addresses, and objects are their bytes.
cJSON *parameters_json(const parameter_list *parameters);

// The same for a launch, and null for any other call.
cJSON *launch_parameters_json(struct trace *trace, const struct call *call);
