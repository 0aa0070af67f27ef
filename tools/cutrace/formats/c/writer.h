// What the files of the C export share: the program being built, and C for recorded values.
#pragma once

#include "analysis/model/devices.h"
#include "analysis/model/plan/plan.h"

// The support code that a program turns out to need.
enum c_support {
    SUPPORT_CHECK,
    SUPPORT_RUNTIME,
    SUPPORT_POLL,
    SUPPORT_VARIANT,
    SUPPORT_LOAD,
    SUPPORT_POINTER,
    SUPPORT_WRAP,
    SUPPORT_SYMBOL,
    SUPPORT_STAGE,
    SUPPORT_DELIVER,
    SUPPORT_CHANGE,
    SUPPORT_BOUNDED,
    SUPPORT_OFFER,
    SUPPORT_CALLBACK,
    SUPPORT_RELAX,
    SUPPORT_DEVICES,
    SUPPORT_RESERVE,
    SUPPORT_MAP,
    SUPPORT_THREAD,
    SUPPORT_GUARD,
    SUPPORT_KINDS,
};

// Pageable memory of the recorded program, which becomes one buffer.
struct c_host_buffer {
    uint64_t start; // first, as compare_addresses() sorts by it
    uint64_t end;
    bool registered; // so its pages matter
    bool used;
};

struct c_writer {
    struct trace *trace;
    int64_t process;
    struct recorded_devices devices;
    const char *output;
    VECTOR(struct c_host_buffer) host_buffers; // by address
    struct map variables;                      // memory, or a hash of a handle, to its name
    struct map twins;                          // memory to its twin's name, during one call
    struct map names;                          // a hash of a stem to how often it was used
    struct map data;                           // the payloads that were written out, by digest
    struct map once;                           // hashes of what must not be written twice
    bool needs[SUPPORT_KINDS];
    struct text declarations;

    struct plan *plan;
    const struct step *step; // the one being written
    bool is_failure;         // its call is the one that the program is to fail at
    struct text statements;  // of that step
    uint64_t stack_bytes;    // that their literals take
    struct text after;       // statements that follow the current call
    size_t offers;           // writes for host nodes that have not been withdrawn
    bool casts_numbers;      // it has no prototype
};

// names.c

// Text from a trace, as a string literal and as a comment.
void c_add_string(struct text *text, const char *string, size_t size);
void c_add_comment(struct text *text, const char *indent, const char *comment);

// Adds a line to the step's statements.
void c_statement(struct c_writer *writer, const char *format, ...) PRINTF_LIKE(2);

// Adds a line to the declarations, unless it is there.
void c_declare_once(struct c_writer *writer, const char *format, ...) PRINTF_LIKE(2);

// Says that the program does something else at this step than a replay would.
void c_warn_of_difference(struct c_writer *writer, const char *difference);

// These declare a variable, and return its name. The caller frees the first.
char *c_declare(struct c_writer *writer, const char *type, const char *stem);
const char *c_declare_object(struct c_writer *writer, const struct object *object,
                             const char *type);

// The variable of a handle, or NULL.
const char *c_handle(struct c_writer *writer, enum object_kind kind, uint64_t handle);

// An address in an object, or else in pageable memory, as an integer or as a pointer. Returns false
// if the program has no such memory.
bool c_add_address(struct c_writer *writer, struct text *text, const struct object *object,
                   uint64_t address, bool as_pointer);

// The same for a word among data, as an integer.
bool c_add_pointer(struct c_writer *writer, struct text *text, uint64_t word);

// values.c

// The step's arguments, with commas. Outputs that later calls need get variables.
void c_add_arguments(struct c_writer *writer, struct text *text);

// Whether the step's call made an object.
bool c_call_makes_object(struct c_writer *writer);

// devices.c

// Expressions for a recorded ordinal, and for a set of them.
void c_add_device(struct c_writer *writer, struct text *text, int64_t ordinal);
void c_add_device_set(struct c_writer *writer, struct text *text, uint64_t devices);

// Adds the statement that gives those expressions their values, if any needs it.
void c_choose_devices(struct c_writer *writer);

// data.c

// These two find the pageable memory of all steps, before any is written.
void c_note_pageable(struct c_writer *writer);
void c_merge_host_buffers(struct c_writer *writer);

// Adds a statement that allocates each buffer that was used.
void c_allocate_host_buffers(struct c_writer *writer);

// Adds statements that put a payload into the memory that `target` points at.
void c_add_payload(struct c_writer *writer, const struct action *write, const char *target);

// An expression for the module image that a call loaded, or NULL if the trace has none.
void c_add_image(struct c_writer *writer, struct text *text, int64_t call, bool always_wrapped);

// actions.c

// Adds statements for the step's current actions, up to one that failed in the recording.
void c_add_actions(struct c_writer *writer);

// snapshot.c

// Adds statements that put a piece of the trace's snapshot back.
void c_add_piece(struct c_writer *writer, const struct action *restore);

// support.c
void c_add_support(struct text *text, const bool needed[SUPPORT_KINDS]);
