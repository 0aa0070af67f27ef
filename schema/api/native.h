// Reads and writes arguments as they lie in memory, by their descriptions. Safe inside the tracer.
#pragma once

#include "schema/api/api.h"

// The arguments that have a role. `path` is NULL for a role that the call lacks.
struct roles {
    uint64_t value[ROLE_COUNT];
    const char *path[ROLE_COUNT];
};

// Copies from an address that may be bad, and says whether that worked.
typedef bool memory_reader(void *to, uint64_t from, size_t size);

// A reader for addresses that are known to be good.
bool read_directly(void *to, uint64_t from, size_t size);

// Integers, enums, addresses and handles. Signed values are extended to 64 bits.
uint64_t native_load(const struct api_type *type, const void *at);
void native_store(const struct api_type *type, void *at, uint64_t value);

// The tag that selects union members at a field: its sibling's value, or else the inherited one.
int64_t native_tag(const struct api_type *type, const struct api_field *field, const void *record,
                   int64_t inherited);
bool field_has_tag(const struct api_field *field, int64_t tag);
bool field_in_use(const struct api_field *field, int64_t tag);

void roles_from_native(struct roles *roles, const struct api *api, const void *parameters,
                       memory_reader *read);

// One role's value, or 0.
uint64_t native_role(const struct api *api, enum role role, const void *parameters,
                     memory_reader *read);

// Where several arguments can have one role, the first that is not zero has it.
void roles_offer(struct roles *roles, const struct api_role *role, uint64_t value);

// A role's value, or `otherwise` if the call lacks it.
uint64_t roles_get(const struct roles *roles, enum role role, uint64_t otherwise);

// The bytes that an allocation call takes.
uint64_t roles_allocated_size(const struct roles *roles);

// A call's stream argument, spelled so that a call of the plain variant means the same.
uint64_t api_stream(const struct api *api, uint64_t stream);
