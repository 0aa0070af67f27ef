// The description of the CUDA API, generated at build time from the toolkit's headers and api.txt.
// Recording, printing, replay and C output all interpret these tables. They are constant, so any
// thread may use them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum api_domain { DOMAIN_DRIVER, DOMAIN_RUNTIME };

enum api_class {
    CLASS_REPLAYED,
    CLASS_QUERY,       // replayed too, but changes nothing
    CLASS_INERT,       // has no effect that a replay needs, and is not issued
    CLASS_UNSUPPORTED, // stops a replay, for the stated reason
};

enum api_kind {
    KIND_OTHER,
    KIND_ALLOCATE,
    KIND_FREE,
    KIND_DESTROY,  // ends the life of the handle in its first argument
    KIND_TEARDOWN, // may end a context
    KIND_LOAD,
    KIND_COPY,
    KIND_MEMSET,
    KIND_LAUNCH,
    KIND_GRAPH_LAUNCH,
    KIND_NODE, // adds or changes a graph node
    KIND_HOST_CALL,
    KIND_WAIT,
    KIND_POLL,
};

#define KIND_BIT(kind) (1U << (kind))

// The calls that give the GPU something to do.
#define KINDS_OF_WORK                                                                              \
    (KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_GRAPH_LAUNCH) | KIND_BIT(KIND_COPY) |                   \
     KIND_BIT(KIND_MEMSET))

// What a call does to the state that later calls depend on, where its kind does not say.
enum api_effect {
    EFFECT_NONE,
    EFFECT_INIT,
    EFFECT_RETAIN_CONTEXT,
    EFFECT_CREATE_CONTEXT, // and push it
    EFFECT_SET_CONTEXT,
    EFFECT_PUSH_CONTEXT,
    EFFECT_POP_CONTEXT,
    EFFECT_DESTROY_CONTEXT, // and pop it, if it is current
    EFFECT_BEGIN_CAPTURE,
    EFFECT_END_CAPTURE,
    EFFECT_RECORD_EVENT, // on its stream, or else on all streams of its context
    EFFECT_AWAIT_EVENT,  // later work on its stream waits for the event; the host does not
    EFFECT_AWAIT_VALUE,  // the same for a value in memory
    EFFECT_WRITE_VALUE,
    EFFECT_MOVE_PAGES, // of managed memory
    EFFECT_GET_ALIAS,  // the GPU's address for host memory
    EFFECT_GRANT_ACCESS,
    EFFECT_SET_KERNEL_ATTRIBUTE,
    EFFECT_CLONE_GRAPH,
    EFFECT_EXTEND_GRAPH,
    EFFECT_CHANGE_EXECUTABLE,
    EFFECT_REPLACE_EXECUTABLE,
    EFFECT_UPLOAD_EXECUTABLE,
    EFFECT_CLEAR_ERROR,
    EFFECT_IMPORT_MEMORY,  // of another process or API
    EFFECT_TAKE_REFERENCE, // to the handle that it returns, which then needs one more release
};

enum api_flag {
    API_HOT = 1 << 0,   // left out of a trace until something fails, unless --all is given
    API_PROBE = 1 << 1, // healthy programs call it to see whether it fails
    API_ECHO = 1 << 2,  // returns the code of an earlier call
    API_TWIN = 1 << 3,  // asks about an allocation itself, so it is replayed on a twin alone
    API_OWNED = 1 << 4, // its output lives as long as its input handle
    API_ASYNC = 1 << 5,
    API_PER_THREAD = 1 << 6, // stream 0 means the per-thread default stream
    API_RETURNS_CODE = 1 << 7,
    API_EXCHANGES = 1 << 8,      // it has a FIELD_EXCHANGED
    API_NAMES_FUNCTION = 1 << 9, // it has ROLE_FUNCTION
    API_SET_UP = 1 << 10,       // timing decides how often, and on which thread, a program calls it
    API_CONTEXTLESS = 1 << 11,  // it loads a library, or takes from one, for all contexts
    API_GRANULAR = 1 << 12,     // its addresses and sizes must be multiples of the page size
    API_BATCH = 1 << 13,        // a list of copies, which has no roles for their sides
    API_NEVER = 1 << 14,        // it is not issued even where it failed
    API_NAMES_DEVICE = 1 << 15, // it has a FIELD_DEVICE
    API_OF_NCCL = 1 << 16,      // see api_of_nccl()
    API_COLLECTIVE = 1 << 17,   // see api_of_collective()
};

enum object_kind {
    OBJECT_NONE,
    OBJECT_DEVICE,
    OBJECT_POOLED,
    OBJECT_MANAGED,
    OBJECT_PINNED,
    OBJECT_REGISTERED,
    OBJECT_GLOBAL,
    OBJECT_GRAPH_MEMORY,
    OBJECT_MAPPING,
    OBJECT_RESERVATION,
    OBJECT_CONTEXT, // the first handle; the kinds above are address ranges
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_GRAPH,
    OBJECT_EXECUTABLE,
    OBJECT_NODE,
    OBJECT_CONDITION,
    OBJECT_ARRAY,
    OBJECT_TEXTURE,
    OBJECT_SURFACE,
    OBJECT_POOL,
    OBJECT_PHYSICAL,
    OBJECT_OTHER,
    OBJECT_KINDS,
};

// What an argument means, whatever its name. The two sides of a copy list theirs in one order.
enum role {
    ROLE_DST,
    ROLE_DST_HOST,
    ROLE_DST_DEVICE,
    ROLE_DST_ARRAY,
    ROLE_DST_SYMBOL,
    ROLE_DST_X,
    ROLE_DST_Y,
    ROLE_DST_Z,
    ROLE_DST_PITCH,
    ROLE_DST_ROWS,
    ROLE_DST_TYPE, // a CUmemorytype
    ROLE_SRC,
    ROLE_SRC_HOST,
    ROLE_SRC_DEVICE,
    ROLE_SRC_ARRAY,
    ROLE_SRC_SYMBOL,
    ROLE_SRC_X,
    ROLE_SRC_Y,
    ROLE_SRC_Z,
    ROLE_SRC_PITCH,
    ROLE_SRC_ROWS,
    ROLE_SRC_TYPE,
    ROLE_WIDTH,
    ROLE_HEIGHT,
    ROLE_DEPTH,
    ROLE_ELEMENT,
    ROLE_DIRECTION,
    ROLE_GRID_X,
    ROLE_GRID_Y,
    ROLE_GRID_Z,
    ROLE_BLOCK_X,
    ROLE_BLOCK_Y,
    ROLE_BLOCK_Z,
    ROLE_SHARED,
    ROLE_ATTRIBUTES,
    ROLE_FUNCTION,
    ROLE_HOST_FUNCTION,
    ROLE_PARAMETERS,
    ROLE_EXTRA,
    ROLE_ADDRESS,
    ROLE_SIZE,
    ROLE_NAME,
    ROLE_SYMBOL,
    ROLE_IMAGE,
    ROLE_FILE,
    ROLE_DEVICE,
    ROLE_LOCATION_TYPE, // a CUmemLocationType, which says whether that is a device
    ROLE_STREAM,
    ROLE_EVENT,
    ROLE_GRAPH,       // the one that it takes in: to instantiate, to clone, or as a child
    ROLE_BUILT_GRAPH, // the one that it adds to, or ends the capture of
    ROLE_EXECUTABLE,
    ROLE_NODE,
    ROLE_CONTEXT,
    ROLE_MODULE,
    ROLE_BACKING, // the physical allocation or the pool that memory comes from
    ROLE_FLAGS,
    ROLE_ATTRIBUTE,
    ROLE_JIT_NAMES,
    ROLE_JIT_VALUES,
    ROLE_COUNT,
};

enum type_kind {
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_FLOAT,
    TYPE_ENUM,
    TYPE_ADDRESS, // a pointer whose target is not part of the arguments
    TYPE_HANDLE,
    TYPE_CALLBACK,
    TYPE_BYTES,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_STRING,
    TYPE_POINTER,
    TYPE_PARAMETERS, // a kernel's parameters, as an array of pointers
    TYPE_EXTRA,      // a kernel's parameters, as one buffer
};

enum field_flag {
    FIELD_IN = 1 << 0,
    FIELD_OUT = 1 << 1,
    FIELD_EXCHANGED = 1 << 2,  // the call overwrites its input, so both values are recorded
    FIELD_RESERVED = 1 << 3,   // recorded only when it is not zero
    FIELD_DEVICE = 1 << 4,     // an input that is a device's ordinal, unless its tag says otherwise
    FIELD_PER_DEVICE = 1 << 5, // a list whose elements each concern one device
};

struct api_enumerator {
    const char *name;
    int64_t value;
};

struct api_field {
    const char *name;
    const struct api_type *type;
    uint32_t offset;
    uint8_t flags;
    int8_t count_field; // the sibling that holds this array's length, or -1
    int8_t count_bias;
    int8_t tag_field;   // the sibling that selects among union members, or -1 to inherit the tag
    uint8_t when_count; // the tags for which the field is in use; none means always
    int32_t when[2];
    bool optional; // an output that is always in use, but that a success stores only for those tags
};

struct api_type {
    enum type_kind kind;
    enum object_kind handle;
    bool indirect; // part of a value lies behind a pointer
    uint32_t size;
    const char *spelling; // in C; empty if the type has no name
    const struct api_type *element;
    const struct api_field *fields;
    const struct api_enumerator *enumerators; // or, for an integer, the names of its flags
    uint32_t count;                           // of fields or enumerators
    uint32_t common_size; // the bytes at its start that all releases of CUDA agree on
};

struct api_role {
    enum role role;
    const char *path; // as in "pCopy.srcHost"
    uint8_t depth;    // 0 for a constant
    uint8_t steps[5]; // the path as field indices
    uint8_t constant;
};

enum wait_target {
    WAIT_NONE,
    WAIT_CONTEXT,
    WAIT_STREAM,
    WAIT_EARLIER_WORK, // of its stream; its own may still be under way
    WAIT_EVENT,
};

// When the call has succeeded, the work of that target has finished.
struct api_wait {
    enum wait_target target;
    // Unless `kinds` is 0, that holds only if this address lies in such memory. It is a mask of
    // KIND_BIT(), with OBJECT_NONE for pageable memory. ROLE_DST and ROLE_SRC stand for a side.
    enum role address;
    unsigned kinds;
};

typedef void (*api_function)(void);

struct api {
    const char *name;   // cuMemAlloc
    const char *symbol; // cuMemAlloc_v2
    const char
        *c_name; // what a C program writes to call it; empty if the headers hide this variant
    enum api_domain domain;
    uint32_t callback_id;
    enum api_class class;
    const char *reason; // why it is unsupported
    enum api_kind kind;
    enum object_kind memory; // what it allocates or frees
    unsigned flags;
    const struct api_type *parameters; // NULL if it has none, or is recorded by name alone
    const struct api_role *roles;
    size_t role_count;
    enum api_effect effect;
    const struct api_wait *waits;
    size_t wait_count;
    int (*invoke)(api_function function, const void *parameters); // NULL if it cannot be issued
    const struct api *base; // the one that it was derived from, or NULL
};

extern const struct api api_table[]; // sorted by symbol
extern const size_t api_count;
extern const int api_cuda_version;
extern const struct api_type *const api_driver_results;
extern const struct api_type *const api_runtime_results;
extern const struct api_type *const api_device_attributes;

// Returns NULL if this build does not know the symbol.
const struct api *api_find(const char *symbol);

// A description for an entry point that is known by name alone. It keeps the two pointers.
struct api api_unknown(const char *name, const char *symbol, enum api_domain domain);

// The description of a call that NCCL makes for itself. It is not replayed, and it neither does
// work nor orders any. It still makes and ends objects.
struct api api_of_nccl(const struct api *base);

// To a replay, a collective is an upload of what it delivered. This keeps the pointer.
struct api api_of_collective(const char *name);

// What a call did to the GPU, also if it was NCCL's own.
enum api_kind api_real_kind(const struct api *api);

bool api_is(const struct api *api, const char *name);
const struct api_role *api_role(const struct api *api, enum role role);
bool api_is_default_stream(enum object_kind kind, uint64_t handle); // which no call creates
bool api_switches_context(const struct api *api);                   // without making or ending one
enum object_kind api_destroyed_kind(const struct api *api);         // of handle, or OBJECT_NONE
const char *api_class_name(enum api_class class);

// Whether the call takes its place in the order of calls when it returns, not when it is entered.
// Creations and waits do, so that an address is never handed out before it was freed.
bool api_ordered_by_exit(const struct api *api);

const char *api_enumerator_name(const struct api_type *type, int64_t value);
bool api_enumerator_value(const struct api_type *type, const char *name, int64_t *value);
const char *api_result_name(enum api_domain domain, int code);
bool api_result_value(const char *name, int *code); // in any letter case

// The type behind any pointers and arrays.
const struct api_type *api_innermost(const struct api_type *type);

// An error that ends the process's use of CUDA, and that every later call repeats.
bool api_result_is_sticky(int code);

// Those of them that a kernel brings about. The others may come from outside the process.
bool api_result_is_kernel_fault(int code);

// The faults that one wild access can give, by where it happens to land.
bool api_result_is_access_fault(int code);
bool api_results_are_one_fault(int first, int second);

const char *object_kind_name(enum object_kind kind);
enum object_kind object_kind_parse(const char *name);
bool object_kind_is_memory(enum object_kind kind);
bool object_kind_is_pinned(enum object_kind kind); // allocated so, or registered
bool object_kind_is_host_visible(enum object_kind kind);
bool object_kind_is_of_graph(enum object_kind kind); // a graph, an executable, or a part of one
